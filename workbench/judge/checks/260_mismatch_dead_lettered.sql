-- subject: service
-- needs: outbox.relays
-- claim: A row with the wrong version reached only the dead-letter exchange, with its key, versions, reason and payload
-- examines: rows with the wrong version
-- failure: rows with the wrong version were not set aside with their evidence
-- applies: exists (from faults where kind = 'version_mismatch' and witnessed)
-- otherwise: no row had the wrong version
with
-- The envelope's fields may be in the body or in the headers, in any spelling.
fields as (
    select event_id, regexp_replace(lower(key), '^x-|[-_]', '', 'g') as name, value ->> '$' as said
    from (
        select event_id, try(decode(body)) as document from messages where is_dead_letter
        union all
        select event_id, headers from messages where is_dead_letter
    ), json_each(if(json_valid(document), document, '{}'))
),
lacking as (
    select
        event_id,
        concat_ws(
            ', ',
            if(bool_or(name = 'originalroutingkey'
                and said = setting('outbox.routing_key') || if(version = 1, '', '.v' || version)), null, 'the original key'),
            if(bool_or(name = 'expectedversion' and said = version::text), null, 'the expected version'),
            if(bool_or(name = 'actualversion' and said = (payload ->> 'version')), null, 'the actual version'),
            if(bool_or(name = 'reason' and said <> ''), null, 'a reason'),
            if(bool_or(name in ('payload', 'originalpayload')
                and json_contains(if(json_valid(said), said, '{}'), payload)), null, 'the payload')
        ) as lacks
    from versioned_rows
    left join fields using (event_id)
    where (payload ->> 'version')::integer <> version
    group by event_id
)
select
    event_id,
    created_ms as at_ms,
    case
        when event_id in (select event_id from messages where not is_dead_letter) then 'it reached the normal exchange'
        when event_id not in (select event_id from messages)
            then if(cut_off(), null, 'it never reached the dead-letter exchange')
        when lacks <> '' then 'its dead letter lacks ' || lacks
    end as problem,
    case when event_id not in (select event_id from messages) then 'it was on its way when the run was cut off' end as doubt
from lacking
join fates using (event_id)
where confirmed
