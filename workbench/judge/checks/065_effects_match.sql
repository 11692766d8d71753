-- subject: service
-- needs: service.effects
-- claim: Each effect was one that its input should cause, with the same content, and no row was written twice
-- examines: effects
-- failure: effects were not what their inputs should cause
-- applies: exists (from expectations)
-- otherwise: no input is expected to cause anything but its ack
with
effects as (
    select event_key, step, address, position, at_us / 1000 as at_ms, amount
    from raw.steps
    join raw.shapes using (shape)
    where step in ('expect', 'effect') and address in (select effect from expectations)
),
expected as (
    select
        event_key,
        address,
        nullif(count(*) filter (step = 'expect'), 0) as times,
        list_sort(list(distinct amount) filter (step = 'expect')) as fingerprints,
        list(distinct amount) filter (step = 'effect') as seen_fingerprints
    from effects
    group by all
),
excuses as (select event_key, count(*) as causes from raw.repeat_causes group by all),
contents as (select fingerprint, any_value(try_cast(content as json)) as fields from raw.effect_contents group by all),
seen as (
    select
        event_key, address, at_ms, amount, times, fingerprints, seen_fingerprints,
        attempts - 1 + coalesce(causes, 0) as explained,
        starts_with(address, 'row ') as is_a_row,
        row_number() over (partition by event_key, address order by position) as nth,
        -- A row of an input that was not seen through may rightly be unfinished.
        fate in ('delivered', 'lost') as is_final
    from effects
    join fate_rows using (event_key)
    join expected using (event_key, address)
    left join excuses using (event_key)
    where step = 'effect' and not poisoned
)
select
    event_key,
    at_ms,
    case
        when times is null then 'it caused `' || address || '`, which it should not'
        when is_a_row and nth > times then 'it caused `' || address || '` ' || nth || ' times, where ' || times || ' is right'
        when amount not in fingerprints and (is_final or not is_a_row) then 'in `' || address || '`, ' || coalesce(
            nullif(array_to_string(list_transform(
                list_filter(
                    list_sort(list_distinct(json_keys(got.fields) || json_keys(wanted.fields))),
                    lambda key: field_of(got.fields, key) <> field_of(wanted.fields, key)
                )[:3],
                lambda key: key || ' is ' || field_of(got.fields, key) || ', and ' || field_of(wanted.fields, key) || ' in a clean run'
            ), '; '), ''),
            'the content is not that of a clean run'
        )
        -- The count alone is met by one that came twice, while its neighbour never came.
        when nth = times and is_final and list_has_all(fingerprints, seen_fingerprints) and not list_has_all(seen_fingerprints, fingerprints)
            then 'in `' || address || '`, one came again in place of another'
    end as problem,
    case when is_a_row and nth > times and setting('contract.repeated_rows') = 'after_faults' and nth - times <= explained
        then 'the contract permits that after a fault' end as excuse
from seen
left join contents got on got.fingerprint = amount
-- It is compared with one that did not come, if there is one.
left join contents wanted on wanted.fingerprint = coalesce(list_filter(fingerprints, lambda one: one not in seen_fingerprints)[1], fingerprints[1])
union all
-- An effect that must not happen, and did not, has been examined too.
select null, null, null, null from expectations where times = 0
