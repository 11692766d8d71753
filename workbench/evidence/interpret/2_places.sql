-- Where each input was at the end. What is `let_go` has an effect missing, and nobody has it any more.
delete from raw.places;

set variable stop = (
    select {
        'position': coalesce(min(start_position) filter (phase = 'service_stopping'), 1e18),
        'had_a_backlog': bool_or(phase = 'service_draining' and unfinished > 0),
        'was_counted': bool_or(phase = 'output_draining' and outcome = 'completed' and status = 'completed')
    }
    from shutdown, run
);

insert into raw.places by name
with
inputs as (
    select event_key, bool_or(point = 'egress') as is_done, bool_or(point = 'destroyed') as was_destroyed
    from (select event_key, null as point from raw.attempts union all select event_key, point from raw.sightings)
    group by event_key
    having bool_or(point is null)
),
links as (
    select link, bool_or(step = 'disconnect' and position < getvariable('stop').position) as was_closed, bool_or(step = 'cut') as was_cut
    from taken
    where step in ('cut', 'disconnect')
    group by link
),
-- An ack that comes only with SIGTERM still counts. To give a message back then does not.
-- The broker needs no frame for an automatic ack, and the workbench's own reader has no link and holds nothing.
unsettled as (
    select event_key, link, address, part, min(position) as delivered_position
    from taken
    where link is not null and step in ('deliver', 'ack', 'reject', 'requeue', 'release')
    group by event_key, link, serial, address, part
    having bool_and(step = 'deliver' or lost and detail <> 'automatic' or step in ('requeue', 'release') and position >= getvariable('stop').position)
        and delivered_position < getvariable('stop').position
),
-- On a link that a fault has cut, the ack of what is done may never get through.
held as (
    select event_key, arg_max(address, delivered_position) as queue, arg_max(part, delivered_position) as part
    from unsettled
    join inputs using (event_key)
    left join links using (link)
    where was_closed is not true and (was_cut and is_done) is not true
    group by event_key
),
found as (
    select
        event_key,
        min(address) filter (step = 'found' and 'waiting' in marks) as waiting_in,
        min(address) filter (step = 'found' and 'delayed' in marks) as delayed_in,
        -- It may go round for ever, and be in nobody's hands at the moment of the stop.
        bool_or(step in ('requeue', 'release')) and not bool_or(step in ('ack', 'reject')) as was_only_given_back
    from taken
    where step in ('found', 'ack', 'reject', 'requeue', 'release')
    group by event_key
),
parked as (select event_key, min(address) as parked_in from parkings group by event_key),
lacking as (
    select event_key, list_sort(list(address)) as lacks
    from expected
    anti join (select event_key, address, nth as times from outputs) using (event_key, address, times)
    group by event_key
)
select
    event_key,
    case
        when held.queue is not null then 'held'
        when waiting_in is not null and (not coalesce(is_done, false) or was_only_given_back or getvariable('stop').had_a_backlog) then 'waiting'
        when is_done then 'done'
        when delayed_in is not null then 'delayed'
        when parked_in is not null then 'parked'
        when was_destroyed then 'destroyed'
        when getvariable('stop').was_counted then 'let_go'
    end as place,
    case place when 'held' then held.queue when 'waiting' then waiting_in when 'delayed' then delayed_in when 'parked' then parked_in end as queue,
    part,
    lacks
from inputs
left join held using (event_key)
left join found using (event_key)
left join parked using (event_key)
left join lacking using (event_key)
where place is not null;
