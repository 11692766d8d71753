-- subject: service
-- needs: outbox.relays
-- claim: The relays excluded each other, and published a row again only after a fault
-- examines: publishes of the relays
-- failure: rows were published again with no fault between
with
publishes as (
    select
        event_id, at_ms, position,
        -- A row that is written for two versions is published twice.
        if(also_version is null, lag(at_ms) over life, lag(at_ms, 2) over life) as earlier_ms
    from sightings
    left join versioned_rows using (event_id)
    where point = 'publish'
    window life as (partition by event_key order by position)
),
causes as (from faults where witnessed and 'disturbs_publishing' in traits)
select
    event_id,
    at_ms,
    case when earlier_ms is not null
        then 'it was published again after ' || round(at_ms - earlier_ms)::bigint || ' ms' end as problem,
    (
        select min(fault_name(fault, kind, node_id)) || ' came between'
        from causes
        where start_position <= position
            and earlier_ms <= coalesce(observed_end_ms + recovery_ms, 'infinity'::double)
    ) as excuse
from publishes
