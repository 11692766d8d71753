-- What went wrong in a trial, by name, going by the steps of the messages that it went wrong for.
with
lives as (
    select
        event_key, fate, poisoned, copies, place,
        min(position) filter (step = 'ack') as ack,
        bool_or(step = 'ack' and detail = 'automatic') as was_automatic,
        bool_or(step = 'ack' and 'multiple' in marks) as was_swept,
        min(position) filter (step = 'publish') as publish,
        min(position) filter (step = 'confirm') as confirm,
        min(position) filter (step = 'nack') as nack,
        bool_or(step = 'return') as was_returned,
        bool_or(step = 'reject') as was_rejected,
        bool_or(step = 'requeue') as was_requeued,
        bool_or(step = 'deliver') as was_delivered,
        max(position) filter (step = 'deliver' and 'redelivered' in marks) as redelivery,
        max(position) filter (step in ('publish', 'request')) as last_send,
        max(position) filter (step = 'ack') as last_ack,
        bool_or(step = 'publish' and not list_has_any(marks, ['confirms', 'transaction'])) as had_no_confirms,
        bool_or(step = 'publish' and 'transient' in marks) as was_transient,
        bool_or(step = 'error' and setting('part.' || server) = 'postgres') as met_a_database_error,
        bool_or(step = 'response' and 'ok' not in marks) as met_an_http_error
    from fates
    left join raw.places using (event_key)
    left join (from steps where not lost) using (event_key)
    where confirmed
    group by event_key, fate, poisoned, copies, place
),
habits as (
    -- That of the canary and of the others, which met no fault.
    select count(*) filter (ack < publish) > 0 as acks_before_publishing, count(*) filter (ack < confirm) > 0 as acks_before_confirms
    from (
        select
            min(position) filter (step = 'ack') as ack,
            min(position) filter (step = 'publish') as publish,
            min(position) filter (step = 'confirm') as confirm
        from steps
        where event_key is not null and not lost and (step <> 'ack' or 'multiple' not in marks)
        group by event_key, part
    )
),
outage as (
    select
        'silences' in traits and noticeable_ms is null and not exists (from steps where step = 'cut' and detail = 'reset') as is_unnoticeable,
        (select count(*) from replicas where sigterm_ms is null and not killed_by_fault and ended_ms > observed_start_ms) >= 3 as keeps_exiting,
        exists (from steps where step = 'open' and not lost and position > start_position) as has_reconnected,
        exists (from steps where step = 'deliver' and not lost and position > end_position) as was_served,
        exists (from steps where step in ('cut', 'disconnect') and position >= start_position
            and position < (select start_position from shutdown where phase = 'service_stopping')) as was_cut,
        exists (
            from steps where step = 'open' and not lost and position between (select min(start_position) from faults) and faults.start_position
        ) as had_recovered_before
    from faults
    where witnessed and recovery_ms is null and exists (from steps where step = 'consume')
    order by fault desc
    limit 1
)
select 'no_loss' as "check", case
    when poisoned then 'poison_dropped'
    when was_automatic then 'auto_ack'
    when was_rejected then 'rejected_and_dropped'
    when ack is null then if(had_no_confirms, 'no_confirms', if(was_delivered or publish is not null, 'lost', 'never_passed_on'))
    when was_swept and not acks_before_publishing and coalesce(ack < confirm, true) then 'multiple_ack'
    when redelivery < last_ack and coalesce(last_send < redelivery, true) then 'skipped_on_redelivery'
    when met_a_database_error then 'database_error_swallowed'
    when met_an_http_error then 'http_error_swallowed'
    when acks_before_publishing then 'ack_before_publish'
    when had_no_confirms then 'no_confirms'
    when publish is null then 'ack_before_effect'
    when acks_before_confirms and not was_swept then 'ack_before_confirm'
    when nack is not null then 'nack_ignored'
    when was_returned or exists (from faults where kind in ('return_publish', 'unbind')) then 'unroutable_ignored'
    when confirm is null then 'ack_without_confirm'
    when was_transient and exists (from faults where kind in ('broker_restart', 'broker_kill')) then 'transient_output'
    else 'lost'
end as name
from lives, habits
where fate = 'lost'
union
select unnest(['nothing_stuck', 'recovery', 'drained']), case
    when keeps_exiting then 'crash_loop'
    when was_served then null
    when is_unnoticeable then 'no_heartbeat'
    when has_reconnected or not was_cut then 'never_consumes_again'
    when had_recovered_before then 'gives_up_reconnecting'
    else 'never_reconnects'
end
from outage
union
select unnest(['nothing_stuck', 'recovery', 'drained']), 'never_acknowledged'
from lives
where place = 'held' and not poisoned and not exists (from outage where not was_served or keeps_exiting)
union
select unnest(['nothing_stuck', 'recovery', 'drained']), 'poison_never_settled' from lives where place = 'held' and poisoned
union
select 'no_repeat', if(was_requeued, 'requeues_done_work', if(setting('contract.duplicates') = 'never', 'not_idempotent', 'repeats_unprompted'))
from lives
where copies > 1
union
select 'effects_match', 'not_idempotent' where exists (
    select 1 from steps where starts_with(address, 'row ') group by event_key, address
    having count(*) filter (step = 'effect') > count(*) filter (step = 'expect') and count(*) filter (step = 'expect') > 0
)
union
select 'state_matches', 'not_idempotent' where exists (from raw.repeat_causes) or exists (from fates where attempts > 1)
