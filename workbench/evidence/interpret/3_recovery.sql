-- applies: exists (from faults)
-- Work has resumed once an event that was delivered after the fault is done. A consumer that kept its connection may
-- hold a large prefetch, so for it any work after the fault counts.
update faults
set recovery_ms = (
    with
    consumers as (
        select
            min(position) filter (step = 'consume' and 'input' in marks) as from_position,
            min(position) filter (step in ('cut', 'disconnect')) as until_position
        from steps
        where link is not null and event_key is null
        group by link
    ),
    kept as (
        select fault
        from faults
        join consumers on from_position < start_position and coalesce(until_position >= start_position, true)
        group by fault
        having bool_and(coalesce(until_position >= end_position, true))
    ),
    poison as (select event_key from taken where step = 'poison'),
    done as (select event_key, min(position) as done_position from raw.sightings where point = 'egress' group by all),
    begun as (
        select fault, event_key, min(position) as begun_position
        from faults
        join taken on position >= end_position and not lost
        where 'input' in marks and (step = 'deliver' or step = 'ack' and fault in (from kept))
        group by all
    ),
    finished as (
        select event_key, position, at_ms
        from taken
        join done using (event_key)
        where position = done_position or step = 'ack' and not lost and position > done_position
    ),
    -- An empty queue is a recovery too, unless that is because later inputs could not be sent, or came to nothing.
    emptied as (
        select fault, (select max(at_us) / 1000 from raw.sightings where at_us / 1000 <= end_ms) as at_ms
        from faults, shutdown, run
        where phase = 'service_draining' and outcome = 'completed' and unfinished = 0 and status <> 'not_started'
            and observed_end_ms <= end_ms
            and coalesce((select arg_max(outcome, at_us) from raw.outcomes), 'confirmed')
                in ('confirmed', if(setting('outbox.relays') is null, 'confirmed', 'refused'))
            and not exists (
                from attempts
                where attempts.at_ms >= observed_end_ms and outcome <> 'refused'
                    and event_key not in (select event_key from done union all from poison)
            )
    ),
    recoveries as (
        select fault, at_ms, 0 as rank from begun join finished using (event_key) where position >= begun_position
        union all
        select fault, coalesce(at_ms, 0), 1 from emptied
    )
    select greatest(at_ms - faults.observed_end_ms, 0) from recoveries where fault = faults.fault order by rank, at_ms limit 1
);

-- A silent link cannot be noticed until its heartbeats have run out: three of them, for the slowest clients.
-- A fault has settled once all that it found under way has taken its last step.
update faults
set
    noticeable_ms = (
        select observed_start_ms + 3000 * max(heartbeat_s) + 5000
        from (
            select max(amount) filter (step = 'open') as heartbeat_s
            from steps
            where step in ('open', 'cut')
            group by link
            having bool_or(detail = 'silenced' and position between start_position and end_position)
                and not bool_or(detail = 'reset') and heartbeat_s > 0
        )
    ),
    settled_ms = if(recovery_ms is null, 'infinity'::double, greatest(observed_end_ms + recovery_ms, (
        select max(taken.at_ms)
        from taken
        join attempts using (event_key)
        where link is not null and attempts.at_ms <= observed_end_ms
    )))
where witnessed;
