-- Where each input was at the end. What is `let_go` has an effect missing, and nobody has it any more.
delete from raw.places;

insert into raw.places by name
with
stop as (
    select
        coalesce(min(start_position) filter (phase = 'service_stopping'), 1e18) as stop_position,
        bool_or(phase = 'service_draining' and unfinished > 0) as had_a_backlog,
        bool_or(phase = 'output_draining' and outcome = 'completed') and (select status = 'completed' from run) as was_counted
    from shutdown
),
links as (
    select
        link,
        min(position) filter (step = 'disconnect') as closed_position,
        bool_or(step = 'cut') as was_cut
    from steps
    where step in ('cut', 'disconnect')
    group by link
),
done as (select distinct event_key from raw.sightings where point = 'egress'),
-- An ack that comes only with SIGTERM still counts. To give a message back then does not.
held as (
    select event_key, arg_max(address, position) as queue, arg_max(part, position) as part
    from (from taken where step = 'deliver') d
    cross join stop
    left join links using (link)
    where position < stop_position and coalesce(closed_position >= stop_position, true)
        and not (coalesce(was_cut, false) and event_key in (from done))
        and not exists (
            from taken s
            where s.link = d.link and s.serial = d.serial and not s.lost
                and (s.step in ('ack', 'reject') or s.step in ('requeue', 'release') and s.position < stop_position)
        )
    group by event_key
),
found as (
    select event_key, arg_min(address, 'delayed' in marks) as queue, bool_or('waiting' in marks) as is_waiting
    from taken
    where step = 'found' and 'resting' not in marks
    group by event_key
),
parked as (select event_key, min(address) as queue from parkings group by event_key),
lacking as (
    select event_key, list(address order by address) as lacks
    from expected
    anti join (select event_key, address, nth as times from outputs) using (event_key, address, times)
    group by event_key
)
select
    event_key,
    case
        when held.queue is not null then 'held'
        when is_waiting and (not is_done or had_a_backlog) then 'waiting'
        when is_done then 'done'
        when found.queue is not null then 'delayed'
        when parked.queue is not null then 'parked'
        when was_destroyed then 'destroyed'
        when was_counted then 'let_go'
    end as place,
    case when place = 'held' then held.queue when place = 'parked' then parked.queue
        when place in ('waiting', 'delayed') then found.queue end as queue,
    held.part,
    lacks
from (
    select distinct
        event_key,
        event_key in (from done) as is_done,
        event_key in (select event_key from raw.sightings where point = 'destroyed') as was_destroyed
    from raw.attempts
)
cross join stop
left join held using (event_key)
left join found using (event_key)
left join parked using (event_key)
left join lacking using (event_key)
where place is not null;
