-- What the proxy saw of a service's habits, and of how it met its faults. Each row states a fact, and guesses nothing.
with
steps as (
    select
        event_key,
        min(position) filter (point = 'ack') as ack,
        min(position) filter (point = 'publish') as publish,
        min(position) filter (point = 'confirm') as confirm,
        bool_or(point = 'egress') as done,
        bool_or(point = 'poisoned') as poisoned
    from raw.sightings
    where point in ('ack', 'publish', 'confirm', 'egress', 'poisoned') and setting('subject') = 'service'
    group by event_key
),
early as (
    select
        count(*) filter (ack < coalesce(publish, ack + 1)) as before_publish,
        count(*) filter (ack > publish and ack < coalesce(confirm, ack + 1)) as before_confirm
    from steps
    where not poisoned and setting('service.effect') = 'message' and not exists (from connections where transactional)
),
habits as (
    select
        sum(auto_acks) as auto_acks,
        sum(publishes) as publishes,
        sum(publishes_without_confirms) as unconfirmed,
        sum(transient_publishes) as transient,
        max(heartbeat_s) as heartbeat_s
    from connections
),
silence as (
    -- The first fault that the service never came back from, and what it did next.
    select
        kind,
        traits,
        (select count(*) from connections where opened_ms > observed_start_ms and heartbeat_s is not null) as opened,
        (select count(*) from connections where opened_ms > observed_start_ms and consumed) as consuming,
        exists (from sightings where point = 'ingress' and position >= end_position) as was_served
    from faults
    where witnessed and recovery_ms is null and observed_end_ms is not null and exists (from connections where consumed)
        and 'disconnects' in traits
    order by fault
    limit 1
),
exits as (
    select if(is_relay, 'the relay', 'the service') as who, count(*) as unasked
    from replicas
    where sigterm_ms is null and not killed_by_fault and not is_producer
    group by who
)
select text
from (
    select 0, 'the relay published none of ' || count(*) || ' committed rows; a filter or row-level security may hide them from it'
    from fate_rows
    where confirmed and setting('outbox.relays') is not null and not exists (from raw.sightings where point = 'publish')
    having count(*) > 0
    union all
    select 1, 'after the ' || kind || ' fault, the service never connected again' from silence where opened = 0 and not was_served
    union all
    select 1, 'after the ' || kind || ' fault, the service reconnected but never consumed again'
    from silence where opened > 0 and consuming = 0 and not was_served
    union all
    select 2, if(
        heartbeat_s = 0,
        'heartbeats are off, so a silent link is never noticed',
        'the heartbeat is ' || heartbeat_s || ' s, so a silent link goes unnoticed for twice that or more'
    )
    from habits, silence where 'silences' in traits and opened = 0
    union all
    select 3, 'it consumes with automatic acknowledgement, so the broker forgets each message on sending it'
    from habits where auto_acks > 0
    union all
    select 3, before_publish || ' messages were acknowledged before their output was published'
    from early, habits where before_publish > 0 and auto_acks = 0
    union all
    select 3, before_confirm || ' messages were acknowledged before their output was confirmed'
    from early, habits where before_confirm > 0 and unconfirmed < publishes
    union all
    select 4, unconfirmed || ' of ' || publishes || ' messages were published without confirms'
    from habits where unconfirmed > 0
    union all
    select 5, transient || ' of ' || publishes || ' messages are transient, and a classic queue drops those when the broker restarts'
    from habits where transient > 0
    union all
    select 2, 'the broker cancelled the consumer, and the service did not consume again'
    from connections where cancelled_by_broker and exists (from faults where kind = 'queue_delete' and recovery_ms is null)
    union all
    select 2, sum(returned) || ' messages came back from the broker as unroutable' from connections having sum(returned) > 0
    union all
    select 2, 'the broker closed ' || count(*) || ' connections or channels with: ' || broker_error
    from connections where broker_error is not null and broker_error not like 'CONNECTION_FORCED%' group by broker_error
    union all
    select 0, 'the producer had ended before the load did, with status ' || exit_status
    from replicas where is_producer and ended_ms < (select start_ms from shutdown where phase = 'service_draining')
    union all
    select 6, who || ' exited by itself ' || if(unasked = 1, 'once', unasked || ' times') || ', and was restarted' from exits
    union all
    select 1, 'the poison message was acknowledged and dropped; rejecting it would have dead-lettered it'
    from steps where poisoned and ack is not null and not done
) as found(rank, text)
group by text
order by min(rank), text
limit 12
