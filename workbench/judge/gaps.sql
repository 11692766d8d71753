-- What held only because the run never put it to the test.
select 'the bypass throttle: the load never went above its rate'
where exists (from bypasses) and not exists (from holds where route = 'dedupe_bypass_throttled')
union all
select 'whether the transport disconnects a dark node: it had nothing to send while it was dark'
where setting('subject') is distinct from 'imported' and exists (from faults where kind = 'dark' and witnessed) and not exists (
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
union all
select 'the provider''s createClockAdapter: the workload makes its own clocks' where setting('npm.own.provider') is not null
union all
select 'your real system, wherever the reference model stood in for it' from run where is_model
union all
select 'real time, sockets and threads: the run used the virtual clock' from run where time_scale is null
order by 1
