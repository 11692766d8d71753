-- applies: exists (from fate_rows where fate in ('lost', 'stuck') or copies > 1) or exists (from raw.places where place in ('held', 'waiting')) or exists (from crashes) or exists (from faults where witnessed and recovery_ms is null) or exists (from replicas where is_producer)
-- Why the run did not pass, as far as its steps show. Each row is a fact about this run that bears on its verdict.
with
-- What an earlier hop did with a message is not why a later one lost it. The broker needs no frame for an automatic ack.
last_handlings as (
    select event_key, fate, poisoned, place, position, step, detail, marks
    from fate_rows
    left join raw.places using (event_key)
    join raw.steps using (event_key)
    join raw.shapes using (shape)
    left join raw.links using (link)
    where (fate = 'lost' or place = 'held') and (not lost or detail = 'automatic')
    window life as (partition by event_key)
    qualify detail = 'automatic' and lost or position >= max(position) filter (step = 'deliver') over life
        and client is not distinct from arg_max(client, position) filter (step = 'deliver') over life
),
failed as (
    select
        event_key, fate, poisoned, place,
        min(position) filter (step = 'ack' and detail <> 'automatic') as ack,
        bool_or(step = 'ack' and detail = 'automatic') as was_automatic,
        min(position) filter (step = 'publish') as publish,
        min(position) filter (step = 'confirm') as confirm,
        bool_or(step = 'nack') as was_nacked,
        bool_or(step = 'return') as was_returned,
        bool_or(step = 'reject') as was_rejected,
        bool_or(step = 'publish' and not list_has_any(marks, ['confirms', 'transaction'])) and link_known as had_no_confirms,
        bool_or(step = 'publish' and 'transient' in marks) as was_transient
    from last_handlings, (select format_version > 1 as link_known from run)
    group by event_key, fate, poisoned, place, link_known
),
losses as (
    select count(*) as lost, case
        when poisoned then if(ack is null, null, 'poison and were acknowledged and dropped; rejecting them would have dead-lettered them')
        when was_automatic then 'consumed with automatic acknowledgement, so the broker forgot them on sending them'
        when was_rejected then 'rejected, and no queue took them as dead letters'
        when ack is null or setting('service.effect') not in ('message', 'any') and publish is null then null
        when publish is null then if(setting('service.effect') = 'message', 'acknowledged before their output was published', null)
        when was_nacked then 'acknowledged though the broker nacked their output'
        when was_returned then 'acknowledged though their output came back as unroutable'
        when ack < publish then 'acknowledged before their output was published'
        when had_no_confirms then 'published without confirms'
        when coalesce(ack < confirm, true) then 'acknowledged before their output was confirmed'
        when was_transient and exists (from faults where kind in ('broker_restart', 'broker_kill') and witnessed)
            then 'published as transient, and were gone after the broker restarted'
    end as how
    from failed
    where fate = 'lost'
    group by how
),
undelivered as (
    -- What a producer or a relay published, and no consumer ever got.
    select count(*) as lost, how
    from (
        select case
            when bool_or(step = 'return') then 'returned as unroutable'
            when bool_or(step = 'nack') then 'nacked by the broker'
            when not bool_or(list_has_any(marks, ['confirms', 'transaction'])) then 'published without confirms'
            when bool_or('transient' in marks) and exists (from faults where kind in ('broker_restart', 'broker_kill') and witnessed)
                then 'published as transient, before the broker restarted'
        end as how
        from fate_rows
        join raw.steps using (event_key)
        join raw.shapes using (shape)
        where fate = 'lost' and arrivals = 0 and link is not null
        group by event_key
        having bool_or(step = 'publish')
    )
    where how is not null
    group by how
),
silence as (
    -- The first fault that the service never came back from, and what it did next.
    select
        kind,
        traits,
        noticeable_ms > (select end_ms from shutdown where phase = 'service_draining') as was_too_soon,
        end_position <= (select coalesce(max(position), -1) from raw.sightings where point = 'ingress') as was_served,
        end_position <= (
            select coalesce(max(position), -1) from raw.steps join raw.shapes using (shape) where step in ('ack', 'reject', 'requeue') and not lost
        ) as has_settled,
        count(*) filter (opened_ms > observed_start_ms and heartbeat_s is not null) as opened,
        count(*) filter (opened_ms > observed_start_ms and consumed) as consuming,
        max(heartbeat_s) filter (opened_ms <= observed_start_ms) as heartbeat_s,
        bool_or(consumed and closed_ms is not null) as lost_a_consumer,
        bool_or(cancelled_by_broker) as was_cancelled
    from (from faults where witnessed and recovery_ms is null and observed_end_ms is not null order by fault limit 1), connections
    group by kind, traits, noticeable_ms, end_position
    having bool_or(consumed)
),
cut_off as (
    from silence where not was_served and (lost_a_consumer or 'silences' in traits) and 'disconnects' in traits
),
has_failed as (
    select exists (from fate_rows where fate in ('lost', 'stuck') or copies > 1) or exists (from raw.places where place in ('held', 'waiting'))
        or exists (from crashes) or exists (from faults where witnessed and recovery_ms is null)
)
select text
from (
    select 0, 'the relay published none of ' || count(*) || ' committed rows; a filter or row-level security may hide them from it'
    from fate_rows
    where fate in ('lost', 'stuck') and setting('outbox.relays') is not null and not exists (from raw.sightings where point = 'publish')
    having count(*) > 0
    union all
    select 3, if(lost = 1, 'the lost input was ', lost || ' lost inputs were ') || how from undelivered
    union all
    select 1, 'after the ' || kind || ' fault, the service never '
        || if(exists (from dials where outcome = 'login_refused'), 'logged in again: its logins were refused', 'connected again')
    from cut_off where opened = 0 and not coalesce(was_too_soon, false)
    union all
    select 1, 'after the ' || kind || ' fault, the service reconnected but never consumed again'
    from cut_off where opened > 0 and consuming = 0
    union all
    select 1, 'after the ' || kind || ' fault, the service consumed again but acknowledged nothing'
    from silence where was_served and not has_settled
    union all
    select 2, if(
        heartbeat_s = 0,
        'heartbeats are off, so a silent link is never noticed',
        'the heartbeat is ' || heartbeat_s || ' s, so a silent link can go unnoticed for ' || 3 * heartbeat_s || ' s, which is longer than `recover_within`'
    )
    from cut_off where 'silences' in traits and opened = 0 and (heartbeat_s = 0 or coalesce(was_too_soon, (select format_version = 1 from run)))
    union all
    select 3, if(lost = 1, 'the lost message was ' || replace(replace(replace(how, 'their', 'its'), 'them', 'it'), 'were ', 'was '), lost || ' lost messages were ' || how)
    from losses where how is not null
    union all
    select 3, count(*) || ' of the messages that were never acknowledged were waiting for a publisher confirm'
    from failed where place = 'held' and publish is not null and confirm is null and not had_no_confirms
    having count(*) > 0
    union all
    select 3, count(distinct event_key) || ' repeats came after the service itself had requeued a message that it had done'
    from raw.sightings requeue
    join fate_rows using (event_key)
    where route = 'requeue' and copies > 1 and event_key not in (select event_key from raw.repeat_causes)
    having count(*) > 0
    union all
    select 2, 'the broker cancelled the consumer, and the service did not consume again'
    from silence where was_cancelled and not was_served
    union all
    select 2, 'the broker closed ' || if(count(*) = 1, 'a connection or channel', count(*) || ' connections or channels') || if(
        contains(error, 'timed out'), ' because work outlasted its ack time-out (consumer-timeout): ', ' with: '
    ) || error
    from (select regexp_replace(broker_error, 'channel \d+', 'channel') as error from connections)
    where error not like 'CONNECTION_FORCED%' and (from has_failed)
    group by error
    union all
    select 0, 'the producer had ended before the load did, with status ' || exit_status
    from replicas where is_producer and ended_ms < (select start_ms from shutdown where phase = 'service_draining')
    union all
    select 6, what from crashes
) as found(rank, text)
group by text
order by min(rank), text
limit 12
