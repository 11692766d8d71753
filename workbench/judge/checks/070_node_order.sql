-- claim: Each node's events left in the order of their sequence
-- examines: delivered events
-- failure: events were overtaken by a later event of their own node
-- applies: coalesce(setting('order.late_policy'), setting('contract.ordered')) is not null
-- otherwise: the contract does not ask for order
with passed as (
    -- Within one node, keys rise with the sequence.
    select
        event_key, delivered_ms, late, tied,
        max(event_key) over earlier as overtaker,
        max(event_key) filter (not in_correction) over earlier as overtaker_outside_corrections
    from departures
    window earlier as (partition by event_key % 1024 order by egress_position rows unbounded preceding)
)
select
    event_key,
    delivered_ms as at_ms,
    case when overtaker > event_key then 'it left after ' || id_of(overtaker) end as problem,
    inversion_excuse(late, tied, coalesce(overtaker_outside_corrections, 0) <= event_key) as excuse
from passed
