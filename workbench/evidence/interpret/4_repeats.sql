-- applies: exists (from faults where witnessed) and exists (select 1 from taken where step in ('deliver', 'publish', 'request') and event_key is not null and not lost group by event_key, step, address, detail having count(*) > 1)
-- A service got an input again, or sent the same thing again. Each row is such a step that a fault brought about.
insert into raw.repeat_causes by name
with
witnessed as (select fault, target, observed_start_ms, observed_end_ms, settled_ms from faults where witnessed),
-- On its link, a send shares a serial with its answer, and a delivery with its requeue.
answers as (
    select link, serial, position as answered_position, at_ms as answered_ms, step <> 'confirm' and 'ok' not in marks as was_refused
    from taken
    where step in ('confirm', 'nack', 'response', 'requeue') and not lost
),
handled as (
    select
        event_key, part, step, link, position, at_ms, answered_position, answered_ms,
        step = 'request' or list_has_any(marks, ['confirms', 'transaction']) as awaits_an_answer,
        lag({'position': position, 'at_ms': at_ms, 'link': link, 'was_refused': was_refused, 'answered_position': answered_position, 'answered_ms': answered_ms})
            over (partition by event_key, part, step, server, address, detail order by position) as earlier
    from taken
    left join answers using (link, serial)
    where step in ('deliver', 'publish', 'request') and event_key is not null and link is not null and not lost
),
again as (
    select
        event_key, part, step, position, earlier.position as earlier_position, earlier.at_ms as earlier_ms, earlier.link as link,
        -- If the service itself gave the message back, what matters is what it knew by then.
        coalesce(if(step = 'deliver', earlier.answered_position, null), position) as until_position,
        coalesce(if(step = 'deliver', earlier.answered_ms, null), at_ms) as until_ms
    from handled
    where earlier is not null
    -- What was refused made no copy, and what follows a repeated delivery is that delivery's doing.
    qualify step = 'deliver' or earlier.was_refused is not true and coalesce(
        max(position) filter (step = 'deliver') over (partition by event_key, part order by position) < earlier.position, true
    )
),
-- HTTP connections come and go by themselves.
mishaps as (
    select part, server, link, step, detail, lost, position, at_ms
    from taken
    where link is not null and (
        lost or step in ('cut', 'error', 'nack', 'return', 'cancelled', 'release') or step = 'response' and 'ok' not in marks
        or step in ('connect', 'disconnect') and setting('part.' || server) is distinct from 'http'
    )
),
-- With the link 0, it bears on all that its part does.
trouble as (
    select part, link, at_ms, max(fault) as fault
    from (
        select fault, part, at_ms, if(step in ('disconnect', 'release') and detail <> 'server' and server <> target, link, 0) as link
        from mishaps
        join witnessed on at_ms between observed_start_ms and settled_ms
        where lost or step <> 'connect'
        union all
        -- A pool finds its dead connections one by one, long after they were cut.
        select fault, part, at_ms, 0
        from mishaps
        join witnessed on at_ms >= observed_start_ms
        where step = 'connect' and not lost or step in ('cut', 'disconnect') and at_ms <= observed_end_ms
        qualify step = 'connect' and count(*) filter (step = 'connect') over (partition by fault, part, server order by position)
            <= count(distinct link) filter (step <> 'connect') over (partition by fault, part, server)
        union all
        select fault, regexp_replace(part, '^new ', ''), at_ms, 0
        from (select part, unnest([sigterm_ms, ended_ms]) as at_ms from replicas)
        join witnessed on at_ms between observed_start_ms and settled_ms
    )
    group by all
),
-- The sends whose answer never came, or had to wait for a fault. To send again before a prompt answer is no repair.
-- An answer that took a second is as good as none: the service may have timed out, and acted only after a back-off.
held_up as (
    select
        event_key, part, position, max(fault) as fault,
        max(max(if(answered_ms - at_ms < 1000, answered_position, 1e18))) over (partition by event_key, part order by position) as waited_until
    from handled
    join witnessed on at_ms <= if(answered_ms is null, settled_ms, observed_end_ms) and coalesce(answered_ms >= observed_start_ms, true)
    where awaits_an_answer
    group by event_key, part, position
),
-- Only the latest of each matters, or every repeat would be held against every lost frame.
caused as (
    select event_key, position, step, fault
    from (select * replace (unnest([0, link]) as link) from again) again
    asof join trouble on again.part = trouble.part and again.link = trouble.link and until_ms >= at_ms
    where at_ms >= earlier_ms
    union all
    select again.event_key, again.position, step, fault
    from again
    asof join held_up on again.event_key = held_up.event_key and again.part = held_up.part and until_position > held_up.position
    join witnessed using (fault)
    where held_up.position >= earlier_position and waited_until > until_position and until_ms >= observed_start_ms
)
select event_key, position, max(fault) as fault, if(step = 'deliver', 'redelivered', 'resent') as cause
from caused
group by event_key, position, step;

update raw.sightings set route = 'resend' where point = 'publish' and position in (select position from raw.repeat_causes);
