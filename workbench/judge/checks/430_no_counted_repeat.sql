-- subject: imported
-- claim: No more events were ordered than were generated, and ordering noticed no repeat
-- examines: pairs of counters
-- degrades: surpluses
select
    case when extra > 0 then extra || if(extra = 1, ' repeat', ' repeats') || ' reached ordering' end as problem,
    case when fired('dedupe_outage') and extra <= least(counted('bypassed'), counted('repeats_sent'))
        then extra || ' repeats, no more than were sent and than bypassed dedupe' end as excuse,
    case when counted('copies_ordered') is null then 'the files have no final counts' end as doubt
from (select greatest(counted('copies_ordered') - counted('generated'), counted('repeats_noticed')) as extra)
