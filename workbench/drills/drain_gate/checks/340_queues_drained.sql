-- subject: service inspection
-- needs: gate.watch_ms
-- claim: No message was ready or unacknowledged in any sample of the quiet period
-- examines: queues
select
    max(at_ms) filter (ready + unacknowledged > 0) as at_ms,
    queue || ' had ' || arg_max(ready || ' ready and ' || unacknowledged, at_ms) filter (ready + unacknowledged > 0)
        || ' unacknowledged' as problem,
    case when least(count(ready), count(unacknowledged)) < count(*) then 'the broker did not give the depth of ' || queue end as doubt
from gate_samples
where queue is not null
group by queue
