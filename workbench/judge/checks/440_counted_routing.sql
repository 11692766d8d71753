-- subject: imported
-- claim: The monitor's counters show the routes that its faults called for, no others, and an empty buffer
-- examines: rules of routing
-- degrades: counts showed a bypass
-- applies: setting('imported.monitor') is not null and counted('buffered') is not null
-- otherwise: there was no monitor, or it left no counters
select *, null as doubt from (values
    (
        case when counted('bypassed') > 0 then so_many(counted('bypassed'), 'event') || ' bypassed dedupe' end,
        case when fired('dedupe_outage') and not fired('order_outage') then 'dedupe was down, and ordering was up' end
    ),
    (case when fired('dedupe_outage') and not fired('order_outage') and counted('bypassed') = 0
        then 'nothing bypassed dedupe during its outage' end, null),
    (case
        when fired('order_outage') and counted('buffered') = 0 then 'nothing was buffered during the order outage'
        when not fired('order_outage') and counted('buffered') > 0 then 'events were buffered with ordering up'
    end, null),
    (case when fired('order_outage') and coalesce(counted('replayed'), 0) = 0 then 'nothing was replayed through dedupe' end, null),
    (case when counted('monitor_pending') > 0 then 'the monitor ended with ' || so_many(counted('monitor_pending'), 'pending row') end, null)
) as routes(problem, excuse)
union all
select null, null, 'the run was cut off before the monitor''s last counters were written'
where cut_off() and (counted('bypassed') is null or counted('monitor_pending') is null)
