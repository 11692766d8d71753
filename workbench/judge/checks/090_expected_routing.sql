-- subject: pipeline
-- claim: The monitor routed by the health of the stages, and throttled its bypass
-- examines: routing decisions
-- failure: routing decisions did not fit the health of the stages
-- degrades: events bypassed dedupe
-- applies: setting('monitor.capacity') is not null
-- otherwise: the pipeline has no monitor
select
    event_key,
    at_ms,
    case when point = 'buffer' and route = 'normal' then 'it was buffered with every stage up' end as problem,
    null::text as excuse
from sightings
where point in ('dedupe', 'buffer')

union all
select
    event_key,
    at_ms,
    case
        when not in_outage then 'it bypassed dedupe outside a witnessed dedupe outage'
        when over_rate then 'it bypassed dedupe above the rate of ' || setting('monitor.bypass_rate') || ' a second'
        else 'it bypassed dedupe'
    end,
    case when in_outage and not over_rate then 'dedupe was down' end
from (
    -- A fifth is allowed on top, because a throttle's batches do not line up with whole seconds.
    select *, row_number() over (partition by floor(at_ms / 1000) order by position)
        > 1.2 * setting('monitor.bypass_rate')::double + 2 as over_rate
    from bypasses
)

union all
select
    null,
    observed_start_ms,
    'nothing bypassed dedupe during its outage, though ordering was up',
    null
from faults f
where kind = 'dedupe_outage' and witnessed
    and exists (
        from holds
        where route = 'dedupe_bypass_throttled' and buffered_position between f.start_position and f.end_position - 1
    )
    and not exists (from bypasses where position between f.start_position and f.end_position - 1)
