-- applies: exists (from faults where witnessed)
-- A service got an input again, or sent the same thing again. Each row is such a step that a fault brought about.
insert into raw.repeat_causes by name
with
witnessed as (select fault, target, observed_start_ms, observed_end_ms, settled_ms from faults where witnessed),
answers as (
    select link, serial, min(position) as answered_position, bool_or(step = 'nack' or step = 'response' and 'ok' not in marks) as was_refused
    from taken
    where step in ('confirm', 'nack', 'response') and not lost
    group by all
),
handled as (
    select
        *,
        count(*) filter (step = 'deliver') over (partition by event_key, part order by position) as handling,
        step = 'request' or list_has_any(marks, ['confirms', 'transaction']) as awaits_an_answer
    from taken
    left join answers using (link, serial)
    where step in ('deliver', 'publish', 'request') and link is not null and not lost
),
again as (
    select *
    from (
        select
            event_key, part, step, position, at_ms, handling,
            lag(position) over same as earlier_position,
            lag(at_ms) over same as earlier_ms,
            lag(link) over same as earlier_link,
            lag(serial) over same as earlier_serial,
            -- What was refused made no copy, and what follows a new delivery is that delivery's doing.
            lag(handling) over same = handling and not coalesce(lag(was_refused) over same, false) as is_a_resend
        from handled
        window same as (partition by event_key, part, step, server, address, detail order by position)
    )
    where earlier_position is not null and (step = 'deliver' or is_a_resend)
),
-- HTTP connections come and go by themselves.
lasting as (
    select * replace (regexp_replace(part, '^new ', '') as part), setting('part.' || server) is distinct from 'http' as is_lasting
    from steps
    where link is not null and (lost or step not in ('deliver', 'ack', 'publish', 'confirm', 'statement', 'commit'))
),
trouble as (
    select fault, part, at_ms, if(step in ('disconnect', 'release') and detail <> 'server' and server <> target, link, null) as only_link
    from lasting
    join witnessed on at_ms between observed_start_ms and settled_ms
    where lost or step in ('cut', 'error', 'nack', 'return', 'cancelled', 'release')
        or step = 'response' and 'ok' not in marks or step = 'disconnect' and is_lasting
    union all
    -- A pool finds its dead connections one by one, long after they were cut.
    select fault, part, at_ms, null
    from lasting
    join witnessed on at_ms >= observed_start_ms
    where is_lasting and (step = 'connect' and not lost or step in ('cut', 'disconnect') and at_ms <= observed_end_ms)
    qualify step = 'connect' and count(*) filter (step = 'connect') over (partition by fault, part, server order by position)
        <= count(distinct link) filter (step <> 'connect') over (partition by fault, part, server)
    union all
    select fault, regexp_replace(part, '^new ', ''), at_ms, null
    from (select part, unnest([sigterm_ms, ended_ms]) as at_ms from replicas)
    join witnessed on at_ms between observed_start_ms and settled_ms
),
-- If the service itself gave the message back, what matters is what it knew by then.
decided as (
    select again.*, coalesce(requeue.position, again.position) as until_position, coalesce(requeue.at_ms, again.at_ms) as until_ms
    from again
    left join (from taken where step = 'requeue' and not lost) requeue on (link, serial) = (earlier_link, earlier_serial)
),
caused as (
    select event_key, position, step, fault
    from decided
    join trouble using (part)
    where trouble.at_ms between earlier_ms and until_ms and coalesce(only_link = earlier_link, true)
    union all
    select decided.event_key, decided.position, decided.step, fault
    from decided
    join handled send on (send.event_key, send.part) = (decided.event_key, decided.part)
        and send.position >= earlier_position and send.position < until_position
    join witnessed on send.at_ms <= settled_ms and until_ms >= observed_start_ms
    where awaits_an_answer and coalesce(answered_position > until_position, true)
)
select event_key, position, max(fault) as fault, if(step = 'deliver', 'redelivered', 'resent') as cause
from caused
group by event_key, position, step;

update raw.sightings set route = 'resend' where point = 'publish' and position in (select position from raw.repeat_causes);
