-- Each attempt to connect to the broker, and how each connection was used. `taken` is from evidence/interpret/.
delete from dials;
delete from connections;

create temp table broker_links as
select
    row_number() over (order by link) as number,
    client as part,
    min(at_ms) as opened_ms,
    case
        when bool_or(step = 'connect' and lost) then 'turned_away'
        when bool_or(passed = 'open') then 'opened'
        -- A client that has not asked to be told of a refusal is simply hung up on.
        when coalesce(
            bool_or(detail like 'ACCESS_REFUSED%') filter (step = 'error'),
            bool_or(passed = 'login') and not bool_or(step = 'cut') and bool_or(step = 'disconnect')
        ) then 'login_refused'
        else 'unfinished'
    end as outcome,
    coalesce(arg_max(amount, position) filter (step = 'prefetch'), if(bool_or(step = 'consume'), 0, null)) as prefetch,
    bool_or(not lost) as was_made,
    max(at_ms) filter (passed = 'disconnect') as closed_ms,
    max(amount) filter (passed = 'open') as heartbeat_s,
    bool_or(passed = 'consume' and 'input' in marks) as consumed,
    count(*) filter (passed = 'ack' and detail = 'automatic' and 'input' in marks) as auto_acks,
    count(*) filter (is_of_an_event) as publishes,
    count(*) filter (is_of_an_event and not list_has_any(marks, ['confirms', 'transaction'])) as publishes_without_confirms,
    count(*) filter (is_of_an_event and 'transient' in marks) as transient_publishes,
    count(*) filter (passed = 'return') as returned,
    bool_or(passed = 'publish' and 'transaction' in marks) as transactional,
    coalesce(max(amount) filter (passed = 'publish'), 0) as largest_bytes,
    bool_or(passed = 'cancelled') as cancelled_by_broker,
    arg_max(detail, position) filter (passed = 'error') as broker_error
from (
    select *, if(lost, '', step) as passed, passed = 'publish' and (event_key is not null or is_of_the_canary) as is_of_an_event
    from taken
    where setting('part.' || server) = 'rabbitmq'
)
join raw.links using (link)
group by link, client;

insert into dials by name select number as dial, opened_ms as at_ms, outcome, prefetch, part from broker_links order by dial;

insert into connections by name
select number as connection, * exclude (number, outcome, prefetch, was_made) from broker_links where was_made order by connection;

drop table broker_links;
