-- What users and checks read. `node_of` is made beside these, from the run's own nodes.
create macro setting(wanted) as (select value from settings where name = wanted);
-- Whether shutdown reached its end, and every phase after this one finished its work.
create macro drained_after(earlier) as (
    select coalesce(bool_or(phase = 'resources_closed') and bool_and(outcome = 'completed' and unfinished = 0), false)
    from shutdown
    where step > coalesce((select step from shutdown where phase = earlier), 0)
);
create macro id_of(key) as node_of(key) || '-' || lpad((key >> 10)::text, 12, '0');

create type fate as enum (
    'delivered', 'recovered', 'lost', 'stuck', 'dropped_late', 'unresolved', 'refused', 'not_offered',
    'dead_lettered', 'destroyed', 'ghost', 'phantom'
);

create view events as
select
    id_of(event_key) as event_id,
    node_of(event_key) as node_id,
    event_key >> 10 as sequence,
    created_ms,
    logical,
    id_of(parent_key) as parent_id,
    id_of(dependency_key) as dependency_id,
    {'amount': amount, 'operation': operation::text} as payload,
    event_key
from raw.events;

create view attempts as
select
    attempt,
    id_of(event_key) as event_id,
    node_of(event_key) as node_id,
    a.at_us / 1000 as at_ms,
    coalesce(outcome, 'unknown') as outcome,
    o.at_us / 1000 as settled_ms,
    event_key
from raw.attempts a
left join raw.outcomes o using (attempt);

create view sightings as
select
    position,
    coalesce(f.event_id, id_of(event_key)) as event_id,
    node_of(event_key) as node_id,
    at_us / 1000 as at_ms,
    point,
    route,
    event_key
from raw.sightings
left join raw.foreign_ids f using (event_key);

-- With no link, the workbench itself took the step. A step is lost if its frame did not get through.
create view steps as
select
    position,
    at_us / 1000 as at_ms,
    client as part,
    server,
    link,
    step,
    coalesce(f.event_id, id_of(event_key)) as event_id,
    address,
    detail,
    marks,
    lost,
    serial,
    amount,
    event_key
from raw.steps
join raw.shapes using (shape)
left join raw.links using (link)
left join raw.foreign_ids f using (event_key);

create view places as select id_of(event_key) as event_id, * from raw.places;

-- Lateness is recomputed from what entered the order stage. No flag of the stage's own is read.
create view order_inputs as
select
    position,
    id_of(event_key) as event_id,
    at_us / 1000 as at_ms,
    coalesce(created_ms < watermark_ms, false) as late,
    coalesce(created_ms = watermark_ms, false) as tied,
    watermark_ms,
    event_key
from (
    select
        position, event_key, at_us, created_ms,
        max(created_ms) over (order by position rows between unbounded preceding and 1 preceding)
            - setting('order.late_after_ms')::bigint as watermark_ms
    from raw.sightings
    join raw.events using (event_key)
    where point = 'order'
);

-- Each stay in the monitor's buffer: an event's nth arrival there, with its nth release.
create view holds as
with numbered as (
    select *, row_number() over (partition by event_key, point order by position) as nth
    from sightings
    where point in ('buffer', 'release')
)
select
    b.event_id,
    b.route,
    b.at_ms as buffered_ms,
    r.at_ms as released_ms,
    r.route as release_route,
    b.position as buffered_position,
    r.position as released_position,
    event_key
from (from numbered where point = 'buffer') b
left join (from numbered where point = 'release') r using (event_key, nth);

create view raw.behind as select position as order_position, late, tied from order_inputs where late or tied;

-- For a range of keys, so that a large run can be worked through in pieces. `behind` names raw.behind or a copy.
create macro fates_between(low, high, behind) as table
with
offered as (
    select
        event_key,
        count(*)::integer as attempts,
        coalesce(bool_or(outcome = 'confirmed'), false) as confirmed,
        bool_and(outcome is not distinct from 'refused') as refused
    from raw.attempts
    left join raw.outcomes using (attempt)
    where event_key between low and high
    group by event_key
),
seen as (
    select
        event_key,
        count(*) filter (point = 'ingress')::integer as arrivals,
        count(*) filter (point = 'order')::integer as order_inputs,
        count(*) filter (point = 'egress')::integer as copies,
        bool_or(point = 'dead_letter') as dead_lettered,
        bool_or(point = 'destroyed') as destroyed,
        bool_or(point = 'poisoned') as poisoned,
        min(position) filter (point = 'order') as order_position,
        min(position) filter (point = 'egress') as egress_position,
        min(at_us) filter (point = 'egress') as delivered_us
    from raw.sightings
    where point in ('ingress', 'order', 'egress', 'dead_letter', 'destroyed', 'poisoned') and event_key between low and high
    group by event_key
)
select
    coalesce(f.event_id, id_of(event_key)) as event_id,
    node_of(event_key) as node_id,
    case
        when copies > 0 then
            case
                when attempts is null then 'phantom'::fate
                when confirmed then 'delivered'::fate
                when refused then 'ghost'::fate
                else 'recovered'::fate
            end
        when attempts is null then 'not_offered'::fate
        when confirmed and place in ('held', 'waiting', 'delayed') then 'stuck'::fate
        when dead_lettered then 'dead_lettered'::fate
        when destroyed then 'destroyed'::fate
        when refused then 'refused'::fate
        when not confirmed then 'unresolved'::fate
        when place = 'let_go' then 'lost'::fate
        when late and setting('order.late_policy') = 'drop' then 'dropped_late'::fate
        -- What the transport has handed over does not wait for the transport to stop.
        when if(arrivals > 0, drained_after('transport_stopped'), drained_after('running')) then 'lost'::fate
        else 'stuck'::fate
    end as fate,
    created_ms,
    delivered_us / 1000 as delivered_ms,
    delivered_us / 1000 - created_ms as latency_ms,
    coalesce(attempts, 0) as attempts,
    coalesce(confirmed, false) as confirmed,
    coalesce(arrivals, 0) as arrivals,
    coalesce(order_inputs, 0) as order_inputs,
    coalesce(copies, 0) as copies,
    coalesce(late, false) as late,
    coalesce(tied, false) as tied,
    coalesce(poisoned, false) as poisoned,
    egress_position,
    event_key
from (from raw.events where event_key between low and high)
full join seen using (event_key)
left join offered using (event_key)
left join raw.places using (event_key)
left join query_table(behind) using (order_position)
left join raw.foreign_ids f using (event_key)
where created_ms is not null or copies > 0;

create view fates as from fates_between(-(1::bigint << 62), 1::bigint << 62, 'raw.behind');
