-- claim: After each fault, the work that it held up moved on, and output resumed
-- examines: witnessed faults
-- failure: faults were not recovered from in time
-- applies: exists (from faults where witnessed)
-- otherwise: no fault was witnessed
with
output as (
    select
        -- What close() flushes is no sign of life.
        min(position) filter (point = 'egress' and position < closing_position) as first_position,
        max(position) filter (point = 'egress' and position < closing_position) as last_position,
        max(position) filter (point = 'egress') as last_egress,
        max(position) filter (point = 'ingress') as last_ingress
    from raw.sightings, (select min(start_position) as closing_position from shutdown where phase = 'monitor_drained')
),
-- Output is overdue after a fault if two batches of events came that are two late windows younger than its end.
overdue as (
    select created_ms - 2 * setting('order.late_after_ms')::bigint as before_ms
    from fate_rows
    where arrivals > 0 and setting('order.late_after_ms') is not null
    order by created_ms desc
    limit 1 offset 2 * setting('order.batch_size')::bigint
),
timed as (
    select
        f.*,
        fault_name(f.fault, f.kind, f.node_id) as name,
        -- Nothing can recover while another fault blocks the same work, so the time counts from the last to end.
        min(f.observed_end_ms + f.recovery_ms - counted_from(other.observed_end_ms, other.noticeable_ms)) as took_ms
    from (select fault, kind, node_id, observed_start_ms, observed_end_ms, start_position, end_position, recovery_ms from faults where witnessed) f
    left join faults other on other.node_id is not distinct from f.node_id and (other.kind <> 'jitter' or other.fault = f.fault)
        and other.observed_end_ms <= f.observed_end_ms + f.recovery_ms
    group by all
)
select
    observed_end_ms as at_ms,
    case
        when recovery_ms is null and not cut_off() then name || ' was never recovered from'
        when took_ms > setting('contract.recover_within_ms')::double
            then 'recovery from ' || name || ' took ' || round(took_ms)::bigint || ' ms'
        when not cut_off() and first_position < start_position and last_position < end_position
                and observed_end_ms < (from overdue)
            then 'after ' || name || ', nothing left the pipeline until it was closed'
    end as problem,
    case
        when recovery_ms is null then 'the run was cut off before recovery'
        when cut_off() and last_egress < end_position
            then 'the run was cut off before output resumed'
        when setting('subject') = 'service'
                and observed_start_ms > (select max(at_us) / 1000 from raw.attempts)
                and end_position > last_ingress
            then 'no event came after ' || name || ', so nothing shows that the service came back'
    end as doubt
from timed, output
