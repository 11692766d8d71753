-- subject: service inspection
-- needs: gate.watch_ms
-- claim: Each queue was there throughout the quiet period, with a steady number of consumers
-- examines: queues
select
    max(at_ms) as at_ms,
    case
        when count(*) < (select count(*) from gate_samples where answered) then queue || ' came or went'
        when min(consumers) < max(consumers)
            then queue || ' had between ' || min(consumers) || ' and ' || max(consumers) || ' consumers'
        when any_value(consumers) <> setting('gate.consumers')::bigint
            then queue || ' had ' || any_value(consumers) || if(any_value(consumers) = 1, ' consumer', ' consumers')
                || ', not ' || setting('gate.consumers')
    end as problem,
    case when count(consumers) < count(*) then 'the broker did not count the consumers of ' || queue end as doubt
from gate_samples
where queue is not null
group by queue
