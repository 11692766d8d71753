-- Where every event went. A count is of distinct events unless its name says sends or copies.
select
    count(created_ms) as generated,
    coalesce(sum(attempts), 0) as sends,
    coalesce(sum(arrivals), 0) as copies_arrived,
    coalesce(sum(greatest(arrivals - order_inputs, 0)) filter (order_inputs > 0), 0) as copies_dropped_as_repeats,
    (select count(distinct event_key) from bypasses) as bypassed,
    (select count(distinct event_key) from holds where route in ('order_buffer_only', 'full_outage_buffer'))
        as buffered,
    (select count(distinct event_key) from holds where release_route = 'replay_through_dedupe') as replayed,
    count(*) filter (late) as late,
    coalesce(sum(copies), 0) as copies_ordered,
    count(*) filter (fate in ('delivered', 'recovered')) as delivered,
    count(*) filter (copies > 1) as duplicated,
    count(*) filter (fate = 'lost') as lost,
    count(*) filter (fate = 'stuck') as stuck,
    count(*) filter (fate = 'dropped_late') as dropped_late,
    count(*) filter (fate = 'dead_lettered') as dead_lettered,
    count(*) filter (fate = 'destroyed') as destroyed,
    count(*) filter (fate = 'unresolved') as unresolved,
    count(*) filter (fate = 'refused') as refused,
    count(*) filter (fate = 'not_offered') as not_offered,
    count(*) filter (fate = 'ghost') as ghost,
    count(*) filter (fate = 'phantom') as phantom
from fate_rows
