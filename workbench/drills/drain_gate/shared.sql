-- applies: setting('gate.watch_ms') is not null
-- The samples that the drain gate is judged on: from the last one that is a whole watch before the end.
create temp view gate_samples as
from queue_samples
where at_ms >= coalesce((
    select max(at_ms) from queue_samples
    where at_ms <= (select max(at_ms) from queue_samples) - setting('gate.watch_ms')::double
), 0);
