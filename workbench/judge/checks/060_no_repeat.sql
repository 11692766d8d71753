-- claim: No event left the pipeline twice
-- examines: copies at egress
-- failure: extra copies left the pipeline
-- degrades: extra copies
-- applies: exists (from fate_rows where copies > 0) or not exists (from raw.shapes where step = 'probe')
-- otherwise: every input was set aside
with
excused_bypasses as (select event_key, count(*) as bypasses from bypasses where in_outage group by event_key),
caused as (
    select event_key, count(*) as causes, arg_max(cause || ' after ' || fault_name(fault, kind, node_id), position) as cause
    from raw.repeat_causes
    join faults using (fault)
    group by event_key
),
extra as (
    select
        event_key,
        at_us / 1000 as at_ms,
        row_number() over (partition by event_key order by position) - 1 as nth,
        case setting('contract.duplicates')
            when 'after_faults' then attempts - 1 + coalesce(causes, 0)
            when 'never' then 0
            -- A bypass explains one extra copy, and only one that the transport delivered and ordering received.
            else least(coalesce(bypasses, 0), arrivals - 1, order_inputs - 1)
        end as explained,
        cause
    from fate_rows
    join raw.sightings using (event_key)
    left join excused_bypasses using (event_key)
    left join caused using (event_key)
    where copies > 1 and point = 'egress'
)
select event_key, delivered_ms as at_ms, null::text as problem, null::text as excuse
from fate_rows
where copies > 0
union all
select
    event_key,
    at_ms,
    'copy ' || (nth + 1) || ' left the pipeline',
    case when nth <= explained then if(
        setting('subject') = 'service', coalesce(cause, 'its input was sent again'), 'through a bypass while dedupe was down'
    ) end
from extra
where nth > 0
