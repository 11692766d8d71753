-- claim: Each shutdown phase finished its pending work
-- examines: shutdown phases
-- failure: shutdown phases left work pending
select
    end_ms as at_ms,
    case when unfinished > 0 then phase || ' ended with ' || unfinished || ' still pending' end as problem,
    case when end_ms is null then phase || ' never ended' end as doubt
from shutdown
