-- claim: The whole load was offered, on time, and the transport took it
-- examines: generated events
with
-- An outbox rolls some rows back on purpose.
-- Sends that fail while their node is cut off, or a service's fault is on, are the fault's doing.
outside_faults as (
    select count(*) as sends, count(*) filter (outcome = 'unknown' or outcome = 'refused' and setting('outbox.relays') is null)
        as unconfirmed
    from attempts a
    -- The first condition only saves time.
    where (select count(*) from raw.attempts) > (select count(*) from raw.outcomes where outcome = 'confirmed')
    and not exists (
        from faults f
        where (f.kind in ('transport_outage', 'dark') and f.node_id = a.node_id
                or setting('subject') = 'service')
            and coalesce(a.settled_ms, a.at_ms) >= f.observed_start_ms
            and a.at_ms <= coalesce(f.observed_end_ms + f.recovery_ms, 'infinity'::double)
    )
)
select event_key, created_ms as at_ms, case when attempts = 0 then 'it was never offered' end as doubt
from fate_rows
where created_ms is not null
union all
-- The events that were yet to come are not in the evidence.
select null, null, 'the run was cut off before the end of its load'
where cut_off_by('ingress_stopping')
union all
select null, null, unconfirmed || ' of ' || sends || ' sends outside any fault were not confirmed (over 5%)'
from outside_faults
where unconfirmed > 0.05 * sends
union all
select null, null, 'real time could not be kept: the load took ' || round(stretch, 2) || ' times as long as planned'
from run
where time_scale = 1 and setting('contract.real_time')::boolean and stretch > 1.05
    and (stretch - 1) * duration_ms > 500
