-- The steps of one event of a system, with those that ended a link while a delivery or a send of it was open there.
with
own as (from steps where event_key = $1),
unanswered as (
    select link, min(position) as since_position
    from own
    where link is not null and not lost
    group by link, serial
    having count(*) = 1 and bool_or(step in ('deliver', 'request') or step = 'publish' and list_has_any(marks, ['confirms', 'transaction']))
),
endings as (
    from steps
    semi join unanswered on steps.link = unanswered.link and position > since_position
    where step = 'disconnect'
)
select position, at_ms, part, server, step, address, detail, marks, lost, amount, point::text as point, route::text as route, cause
from (from own where step <> 'expect' union all from endings)
left join (select position, point, route from raw.sightings where event_key = $1) using (position)
left join (
    select position, 'after fault ' || fault || ' (' || kind || ')' as cause from raw.repeat_causes join faults using (fault)
) using (position)
order by position
