-- subject: service
-- needs: outbox.relays
-- claim: Each row went to the keys of its versions and to no other, with the same bytes and headers on each
-- examines: published rows
-- failure: rows were routed against their versions
-- applies: exists (from faults where kind = 'version_change' and witnessed)
-- otherwise: the version did not change
with
wanted as (
    select event_id, list_sort(list(setting('outbox.routing_key') || if(number = 1, '', '.v' || number))) as keys
    from (select *, unnest([version, also_version]) as number from versioned_rows)
    where number is not null and (payload ->> 'version')::integer = version
    group by event_id
),
found as (
    select event_id, min(at_ms) as at_ms, list_sort(list(distinct routing_key)) as keys,
        count(distinct body) as bodies, count(distinct headers) as header_sets
    from messages
    where not is_dead_letter
    group by event_id
)
select
    event_id,
    at_ms,
    case
        when found.keys <> wanted.keys
            then 'it went to ' || array_to_string(found.keys, ' and ') || ', not ' || array_to_string(wanted.keys, ' and ')
        when len(found.keys) > 1 and bodies > 1 then 'its copies have different bodies'
        when len(found.keys) > 1 and header_sets > 1 then 'its copies have different headers'
    end as problem
from wanted
join found using (event_id)
