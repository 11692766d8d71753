-- applies: setting('drill') = 'reconnect'
create temp view reconnect_dials as from dials where part = 'service';

-- Each outage of the reconnect drill, until the next one or the one in which the service is stopped.
create temp view reconnect_outages as
with spans as (
    select
        row_number() over (order by fault) as outage,
        observed_start_ms as from_ms,
        coalesce(
            lead(observed_start_ms) over (order by fault),
            (select start_ms from shutdown where phase = 'last_outage'),
            (select ended_ms from run)
        ) as until_ms
    from faults
    where kind = 'refuse' and observed_start_ms is not null
)
select
    *,
    (select min(at_ms) from reconnect_dials where outcome = 'opened' and at_ms between from_ms and until_ms) as back_ms,
    (select count(*) from reconnect_dials where at_ms between from_ms and until_ms) as attempts
from spans;

-- Each wait before an attempt, up to the first success, against the stated schedule.
create temp view reconnect_waits as
with
attempts as (
    select
        outage, at_ms,
        at_ms - coalesce(lag(at_ms) over chain, from_ms) as waited_ms,
        row_number() over chain as nth
    from reconnect_outages
    join reconnect_dials on at_ms between from_ms and coalesce(back_ms, until_ms)
    -- A process that exits has given up loudly, and its successor begins a chain of its own.
    where not exists (from replicas where ended_ms between from_ms and at_ms)
    window chain as (partition by outage order by dial)
),
-- Many clients try once straight away, and only then begin to wait.
numbered as (
    select *, nth - 1 - bool_or(nth = 1 and waited_ms < least(250, setting('backoff.base_ms')::double / 2))
        over (partition by outage)::integer as step
    from attempts
),
stated as (
    select *, least_ms + setting('backoff.jitter_ms')::double as most_ms
    from (
        select *, least(setting('backoff.base_ms')::double * pow(2, least(step, 60)), setting('backoff.cap_ms')::double) as least_ms
        from numbered
        where step >= 0
    )
)
select
    outage, at_ms, waited_ms, least_ms,
    -- The margins are for the scheduling of two busy processes.
    case when waited_ms < least_ms - least(250, least_ms / 4) - 20 or waited_ms > 1.1 * most_ms + 400
        then 'attempt ' || nth || ' came after ' || round(waited_ms)::bigint || ' ms, where '
            || least_ms::bigint || ' to ' || most_ms::bigint || ' ms is stated' end as problem
from stated;
