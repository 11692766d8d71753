-- subject: imported
-- claim: No more events were ordered than were generated, and ordering noticed no repeat
-- examines: pair of counters
-- degrades: counts showed repeats
select
    case when extra > 0 then so_many(extra, 'repeat') || ' reached ordering' end as problem,
    case when fired('dedupe_outage') and extra <= counted('bypassed') and extra <= counted('repeats_sent')
        then format('dedupe was down, and the nodes sent {:,}', counted('repeats_sent')) end as excuse,
    case when counted('copies_ordered') is null or counted('generated') is null then 'the files have no final counts' end as doubt
from (select greatest(counted('copies_ordered') - counted('generated'), counted('repeats_noticed')) as extra)
