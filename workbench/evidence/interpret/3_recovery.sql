-- applies: exists (from faults)
-- Work has resumed once an event that was delivered after the fault is done. A consumer that kept its connection may
-- hold a large prefetch, so for it any work after the fault counts.
update faults
set
    recovery_ms = took_ms,
    -- A silent link cannot be noticed until its heartbeats have run out: three of them, for the slowest clients.
    noticeable_ms = observed_start_ms + 3000 * heartbeat_s + 5000,
    -- A fault has settled once all that it found under way has taken its last step.
    settled_ms = if(witnessed, if(took_ms is null, 'infinity'::double, greatest(observed_end_ms + took_ms, last_step_ms)), null)
from (
    with
    links as (
        select
            min(position) filter (step = 'consume' and 'input' in marks) as from_position,
            min(position) filter (step in ('cut', 'disconnect')) as until_position,
            -- A reset ends the silence.
            if(bool_or(detail = 'reset'), null, min(position) filter (detail = 'silenced')) as silenced_position,
            nullif(max(amount) filter (step = 'open'), 0) as heartbeat_s
        from taken
        where step in ('open', 'consume', 'cut', 'disconnect')
        group by link
    ),
    windows as (
        select
            fault, end_position, observed_end_ms as end_ms,
            bool_and(coalesce(until_position >= end_position, true))
                filter (from_position < start_position and coalesce(until_position >= start_position, true)) as was_kept,
            max(heartbeat_s) filter (silenced_position >= start_position and silenced_position < end_position) as heartbeat_s
        from faults
        left join links on true
        group by all
    ),
    done as (select event_key, min(position) as done_position from raw.sightings where point = 'egress' group by all),
    -- Each step that finishes an event, with the last at which its work can be said to have begun.
    finished as (
        select
            at_ms,
            max(position) filter (step = 'deliver' and 'input' in marks) over so_far as delivered_position,
            max(position) filter (step = 'ack' and 'input' in marks) over so_far as acknowledged_position
        from taken
        join done using (event_key)
        where not lost and (step in ('deliver', 'ack') or position = done_position)
        window so_far as (partition by event_key order by position rows unbounded preceding)
        qualify position = done_position or step = 'ack' and position > done_position
    ),
    resumed as (
        select fault, min(at_ms) as resumed_ms
        from windows
        -- A probe is a canary that got through at the end, after the last input had been set aside.
        join (from finished union all select at_ms, position, position from taken where step = 'probe') finished
            on delivered_position >= end_position or was_kept and acknowledged_position >= end_position
        group by fault
    ),
    lives as (
        select event_key, max(at_ms) filter (link is not null) as last_ms, bool_or(step = 'poison') as is_poison
        from taken
        group by event_key
    ),
    sends as (
        select
            fault,
            max(last_ms) filter (a.at_us / 1000 <= end_ms) as last_step_ms,
            bool_or(a.at_us / 1000 >= end_ms and outcome is distinct from 'refused' and done_position is null and is_poison is not true)
                as some_came_to_nothing,
            arg_max(outcome, o.at_us) as last_outcome
        from raw.attempts a
        left join raw.outcomes o using (attempt)
        left join lives using (event_key)
        left join done using (event_key)
        cross join windows
        group by fault
    ),
    drained as (
        select end_ms as drained_ms, coalesce(max(at_us) / 1000, 0) as emptied_ms
        from shutdown
        join run on status <> 'not_started'
        left join raw.sightings on at_us / 1000 <= end_ms
        where phase = 'service_draining' and outcome = 'completed' and unfinished = 0
        group by end_ms
    )
    select
        fault as number,
        heartbeat_s,
        last_step_ms,
        -- An empty queue is a recovery too, unless that is because later inputs could not be sent, or came to nothing.
        coalesce(resumed_ms, if(
            end_ms <= drained_ms and some_came_to_nothing is not true
                and (coalesce(last_outcome, 'confirmed') = 'confirmed' or last_outcome = 'refused' and setting('outbox.relays') is not null),
            emptied_ms,
            null
        )) as recovered_ms,
        if(recovered_ms < end_ms, 0, recovered_ms - end_ms) as took_ms
    from windows
    left join resumed using (fault)
    left join sends using (fault)
    left join drained on true
)
where fault = number;
