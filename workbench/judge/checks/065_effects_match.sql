-- subject: service
-- needs: service.effects
-- claim: Each effect was one that its input should cause, with the same content, and no row was written twice
-- examines: effects
-- failure: effects were not what their inputs should cause
-- applies: exists (from expectations)
-- otherwise: no input is expected to cause anything but its ack
with
expected as (
    select event_key, address, count(*) as times, list(amount) as fingerprints from steps where step = 'expect' group by all
),
contents as (select fingerprint, any_value(try_cast(content as json)) as fields from raw.effect_contents group by all),
seen as (
    select
        event_key, address, at_ms, amount, times, fingerprints,
        starts_with(address, 'row ') as is_a_row,
        row_number() over (partition by event_key, address order by position) as nth,
        -- A row of an input that was not seen through may rightly be unfinished.
        confirmed and fate in ('delivered', 'lost') as is_final
    from steps
    join fate_rows using (event_key)
    left join expected using (event_key, address)
    where step = 'effect' and not poisoned and address in (select effect from expectations)
)
select
    event_key,
    at_ms,
    case
        when times is null then 'it caused `' || address || '`, which it should not'
        when is_a_row and nth > times then 'it caused `' || address || '` ' || nth || ' times, where ' || times || ' is right'
        when amount not in fingerprints and (is_final or not is_a_row) then 'in `' || address || '`, ' || coalesce(
            array_to_string(list_transform(
                list_filter(
                    list_sort(list_distinct(json_keys(got.fields) || json_keys(wanted.fields))),
                    lambda key: field_of(got.fields, key) <> field_of(wanted.fields, key)
                )[:3],
                lambda key: key || ' is ' || field_of(got.fields, key) || ', and ' || field_of(wanted.fields, key) || ' in a clean run'
            ), '; '),
            'the content is not that of a clean run'
        )
    end as problem,
    case when is_a_row and nth > times and setting('contract.repeated_rows') = 'after_faults' and nth - times <= (
        select count(*) from raw.repeat_causes c where c.event_key = seen.event_key
    ) + (select count(*) - 1 from raw.attempts a where a.event_key = seen.event_key)
        then 'the contract permits that after a fault' end as excuse
from seen
left join contents got on got.fingerprint = amount
left join contents wanted on wanted.fingerprint = fingerprints[1]
union all
-- An effect that must not happen, and did not, has been examined too.
select null, null, null, null from expectations where times = 0
