-- subject: pipeline
-- claim: No event left before its parent or dependency
-- examines: links between delivered events
-- failure: events were overtaken by an event that depends on them
-- applies: setting('order.late_policy') is not null and exists (from links)
-- otherwise: no event has a parent or a dependency, or the subject promises no order
select
    cause.event_key,
    cause.delivered_ms as at_ms,
    case
        when effect.egress_position < cause.egress_position
        then 'it left after ' || id_of(effect.event_key) || ', which depends on it'
    end as problem,
    inversion_excuse(cause.late, cause.tied, effect.in_correction) as excuse
from links
join departures effect on effect.event_key = links.effect_key
join departures cause on cause.event_key = links.cause_key
