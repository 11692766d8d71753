-- Each attempt to connect to the broker, and how each connection was used.
delete from dials;
delete from connections;

create temp table broker_links as
select
    row_number() over (order by link) as number,
    link,
    part,
    min(at_ms) as opened_ms,
    bool_or(step = 'connect' and lost) as turned_away,
    bool_or(step = 'open' and not lost) as is_open,
    -- A client that has not asked to be told of a refusal is simply hung up on.
    coalesce(
        bool_or(detail like 'ACCESS_REFUSED%') filter (step = 'error'),
        bool_or(step = 'login' and not lost) and not bool_or(step = 'cut') and bool_or(step = 'disconnect')
    ) as was_refused
from steps
where setting('part.' || server) = 'rabbitmq'
group by link, part;

insert into dials by name
select
    number as dial,
    opened_ms as at_ms,
    case when turned_away then 'turned_away' when is_open then 'opened' when was_refused then 'login_refused' else 'unfinished' end
        as outcome,
    prefetch,
    part
from broker_links
left join (
    select link, coalesce(arg_max(amount, position) filter (step = 'prefetch'), 0) as prefetch
    from steps
    where step in ('prefetch', 'consume')
    group by link
) using (link)
order by dial;

insert into connections by name
select
    number as connection,
    opened_ms,
    max(at_ms) filter (step = 'disconnect') as closed_ms,
    max(amount) filter (step = 'open') as heartbeat_s,
    bool_or(step = 'consume' and 'input' in marks) as consumed,
    count(*) filter (step = 'ack' and detail = 'automatic' and 'input' in marks) as auto_acks,
    count(*) filter (is_of_an_event) as publishes,
    count(*) filter (is_of_an_event and not list_has_any(marks, ['confirms', 'transaction'])) as publishes_without_confirms,
    count(*) filter (is_of_an_event and 'transient' in marks) as transient_publishes,
    count(*) filter (step = 'return') as returned,
    bool_or('transaction' in marks) as transactional,
    coalesce(max(amount) filter (step = 'publish'), 0) as largest_bytes,
    bool_or(step = 'cancelled') as cancelled_by_broker,
    arg_max(detail, position) filter (step = 'error') as broker_error,
    broker_links.part
from broker_links
join (select *, step = 'publish' and event_key is not null as is_of_an_event from steps where not lost) using (link)
group by number, opened_ms, broker_links.part
order by connection;

drop table broker_links;
