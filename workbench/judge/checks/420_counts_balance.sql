-- subject: imported
-- claim: As many events were ordered as were generated, not counting the repeats that ordering noticed
-- examines: pair of counters
-- degrades: counts fell short
select
    case when missing > 0 then so_many(missing, 'generated event') || ' never left ordering' end as problem,
    case when setting('order.late_policy') = 'drop' and missing <= counted('late')
        then 'the late policy is drop, and no more went missing than came late' end as excuse,
    case
        when missing is null then 'the files have no final counts'
        when counted('generated') <= 0 then 'the run generated no event'
    end as doubt
from (select counted('generated') - counted('copies_ordered') + coalesce(counted('repeats_noticed'), 0) as missing)
