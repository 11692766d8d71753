-- What held only because the run never put it to the test.
select 'the bypass throttle: the load never went above its rate'
where exists (from bypasses) and not exists (from holds where route = 'dedupe_bypass_throttled')
union all
select 'whether the transport disconnects a dark node: it had nothing to send while it was dark'
where coalesce(setting('subject'), '') not in ('imported', 'service') and exists (from faults where kind = 'dark' and witnessed) and not exists (
    -- Joined by the minute, or each attempt would be held against every window of its node.
    from raw.attempts
    join (
        select *, unnest(range(floor(observed_start_ms / 60e3)::bigint, floor(observed_end_ms / 60e3)::bigint + 1)) as minute
        from faults join raw.nodes using (node_id)
        where kind = 'dark'
    ) on event_key % 1024 = node_index and at_us // 60_000_000 = minute
        and at_us / 1000 between observed_start_ms and observed_end_ms
)
union all
select 'the bodies of the service''s outputs' where setting('subject') = 'service' and setting('service.pacts') is null
    and coalesce(setting('service.effects') = 'stated', true)
union all
select 'the traffic `' || address || '`: no expectation covers it'
from (select distinct address from raw.shapes where step = 'effect' and address not in (select effect from expectations) order by 1 limit 10)
where setting('service.effects') in ('learned', 'stated')
union all
select 'fields that differ between clean runs or count retries, in `' || effect || '`: ' || array_to_string(varying[:10], ', ')
from expectations where len(varying) > 0
union all
select 'what is written to ' || server || '.' || name || ': no row there names an input, so add a `state` query'
from (
    select distinct server, unnest(string_split(detail, ', ')) as name
    from steps
    where setting('service.effects') in ('learned', 'stated') and step = 'commit' and at_ms > 0
)
where name <> '' and server not in (select part from states)
    and not exists (from raw.shapes where step = 'effect' and starts_with(address, 'row ') and ends_with(lower(address), '.' || lower(name)))
union all
select 'what ' || server || ' holds: the workbench does not know its protocol'
from (select distinct server from raw.links where setting('part.' || server) = 'tcp')
union all
select 'the log of an input that was delivered again: only its ack shows that it was done'
where exists (from raw.shapes where 'first_delivery' in marks) and exists (from raw.sightings where route = 'redelivery')
union all
select 'messages that overlap: an effect has no id, so the inputs were sent one at a time' where setting('service.in_turn')::boolean
union all
select 'calls to ' || server || ', and other effects than the one output: set effects = "learned" to check them'
from (select distinct server from raw.links where setting('part.' || server) = 'http') where setting('service.effects') is null
union all
select 'how soon a silent link is noticed: the network ended the silence, which would have gone unnoticed '
    || if(min(heartbeat_s) = 0, 'for ever, as heartbeats are off', 'for up to ' || 3 * max(heartbeat_s) || ' s')
from (
    select coalesce(max(amount) filter (step = 'open'), 0) as heartbeat_s
    from raw.steps
    join raw.shapes using (shape)
    join raw.links using (link)
    where step in ('open', 'cut') and setting('part.' || server) = 'rabbitmq'
    group by link
    having bool_or(detail = 'silenced') and bool_or(detail = 'reset')
)
having count(*) > 0
union all
select 'the provider''s createClockAdapter: the workload makes its own clocks' where setting('npm.own.provider') is not null
union all
select 'your real system, wherever the reference model stood in for it' from run where is_model
union all
select 'real time, sockets and threads: the run used the virtual clock' from run where time_scale is null
order by 1
