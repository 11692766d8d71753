-- What a system's steps mean for each event. Nothing that ran the system decided any of this.
delete from raw.sightings;

insert into raw.sightings by name
with
taken as (
    -- In an outbox, the publish that matters is the relay's.
    select *, if(setting('outbox.relays') is null, 'output' in marks, part in (select part from replicas where is_relay)) as is_output
    from steps
    where not lost and event_key is not null and event_id <> setting('canary')
),
publishes as (
    select p.event_key, p.position, p.marks, c.position as confirmed_at
    from (from taken where step = 'publish' and is_output) p
    left join (from taken where step = 'confirm') c using (link, serial)
),
resends as (
    select distinct later.position
    from publishes later
    join publishes earlier on later.event_key = earlier.event_key and later.position > earlier.position
    where list_has_any(earlier.marks, ['confirms', 'transaction']) and coalesce(earlier.confirmed_at > later.position, true)
        and later.position >= (select min(start_position) from faults)
),
-- After a lost connection, the workbench's own reader gets copies again. Those are not the service's. But such a copy
-- looks like a later one whose first delivery was cut off, so it counts while a publish is unaccounted for.
reads as (
    select
        event_key,
        position,
        'redelivered' not in marks or position = min(position) over (partition by event_key) as is_fresh,
        max(position) filter ('redelivered' in marks) over (partition by event_key) as last_again
    from taken
    where step = 'effect'
),
read_again as (
    select position
    from reads
    where last_again is not null
    qualify not is_fresh
        and count(*) filter (is_fresh) over (partition by event_key)
            + count(*) filter (not is_fresh) over (partition by event_key order by position)
            > (select count(*) from publishes p where p.event_key = reads.event_key and p.position < last_again)
)
select
    position,
    event_key,
    round(at_ms * 1000) as at_us,
    case
        when step = 'deliver' and 'input' in marks then 'ingress'
        when step in ('ack', 'reject', 'requeue') and 'input' in marks then if(step = 'ack', 'ack', 'reject')
        when step in ('publish', 'confirm') and is_output then step
        when step = 'effect' and position not in (from read_again) then 'egress'
        when step = 'dead_letter' then 'dead_letter'
        when step = 'poison' then 'poisoned'
        when step = 'destroy' then 'destroyed'
    end as point,
    case
        when step = 'deliver' and 'redelivered' in marks then 'redelivery'
        when step = 'requeue' then 'requeue'
        when position in (from resends) then 'resend'
        else 'normal'
    end as route
from taken
where point is not null
order by position;

-- Work has resumed once an event that was delivered after the fault is done. A consumer that kept its connection may
-- hold a large prefetch, so for it any work after the fault counts.
update faults set recovery_ms = null;
update faults
set recovery_ms = greatest(recovered_ms - observed_end_ms, 0)
from (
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
    begun as (
        select fault, event_key, min(position) as begun_at
        from faults
        join raw.sightings on position >= end_position
        where point = 'ingress' or point = 'ack' and fault in (from kept)
        group by all
    ),
    finished as (
        select event_key, position, at_us
        from raw.sightings
        where point in ('egress', 'dead_letter', 'ack')
        qualify bool_or(point <> 'ack') over (partition by event_key order by position)
    ),
    -- An empty queue is a recovery too, unless that is because the load can no longer be sent.
    emptied as (
        select end_ms
        from shutdown, run
        where phase = 'service_draining' and outcome = 'completed' and unfinished = 0 and status <> 'not_started'
            and coalesce((select arg_max(outcome, at_us) from raw.outcomes), 'confirmed')
                in ('confirmed', if(setting('outbox.relays') is null, 'confirmed', 'refused'))
    )
    select fault, min(at_ms) as recovered_ms
    from (
        select fault, at_us / 1000 as at_ms from begun join finished using (event_key) where position >= begun_at
        union all
        select fault, end_ms from faults, emptied where observed_end_ms <= end_ms
    )
    group by fault
) recoveries
where faults.fault = recoveries.fault;
