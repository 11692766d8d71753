-- subject: service inspection
-- needs: gate.watch_ms
-- claim: No message passed between the samples of the quiet period
-- examines: queues
select
    max(at_ms) as at_ms,
    case
        when min(traffic) < max(traffic)
        then 'the publishes, deliveries and acks of ' || queue || ' changed by ' || max(traffic) - min(traffic)
    end as problem,
    (select any_value(problem) from inspected where aspect = 'blind_spot' and thing = queue) as doubt
from gate_samples
where queue is not null
group by queue
