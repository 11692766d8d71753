-- What several checks need, computed once. These shadow the stored views for the length of a judgement.
-- On a small run, planning is most of the cost. A constant needs none, and prunes what does not apply.
set variable settings = (select map(list(name), list(value)) from settings);
create or replace temp macro setting(wanted) as getvariable('settings')[wanted];
set variable is_cut_off = (select status <> 'completed' from run);
create temp macro cut_off() as getvariable('is_cut_off')::boolean;

create temp view fates as
select coalesce(f.event_id, id_of(event_key)) as event_id, node_of(event_key) as node_id, fate_rows.*
from fate_rows
left join raw.foreign_ids f using (event_key);

create temp table holds as from evidence.holds where setting('subject') is distinct from 'service';

create temp table bypasses as
select
    position,
    event_key,
    at_us / 1000 as at_ms,
    exists (
        from faults
        where kind = 'dedupe_outage' and witnessed and position >= start_position
            and position < coalesce(end_position, position + 1)
    ) as in_outage
from raw.sightings
where point = 'order' and route = 'dedupe_bypass_throttled';

create temp view links as
select event_key as effect_key, parent_key as cause_key from raw.events where parent_key is not null
union all
select event_key, dependency_key from raw.events where dependency_key is not null;

-- The first copies that left in a correction. corrections.sql fills it, under that policy alone.
create temp table corrected (event_key bigint);

create temp view departures as
select event_key, egress_position, delivered_ms, late, tied, event_key in (from corrected) as in_correction
from fate_rows
where copies > 0 and created_ms is not null;

create temp macro inversion_excuse(late, tied, overtaken_in_correction) as
case
    when late then 'it was late'
    when tied then 'it was tied with the watermark'
    when overtaken_in_correction then 'it was overtaken in a correction'
end;

-- Phases go on after a crash or an interrupt, so that one has ended does not show that it did its work.
create temp macro cut_off_by(wanted) as cut_off() and not exists (
    from shutdown s
    where s.phase = wanted and s.outcome = 'completed' and not exists (
        from failures f
        where f.kind <> 'deadline' and f.phase not in (select later.phase from shutdown later where later.step > s.step)
    )
);

create temp macro fault_name(fault, kind, node_id) as
'fault ' || fault || ' (' || kind || coalesce(' on ' || node_id, '') || ')';

-- Unless the file sets `recover_within`, that counts from when the subject could have noticed the fault.
create temp macro counted_from(end_ms, noticeable_ms) as
if(setting('contract.recover_within_is_stated')::boolean, end_ms, greatest(end_ms, noticeable_ms));

create temp macro field_of(fields, key) as
coalesce(left(json_extract(fields, '/' || replace(replace(key, '~', '~0'), '/', '~1'))::text, 80), 'missing');

-- Each exit that nobody asked for, while the system was at work.
create temp table crashes as
select
    replica,
    ended_ms as at_ms,
    if(regexp_matches(part, '(service|relay)$'), 'the ' || part, part) || ' exited '
        || if(exit_status < 0, 'on signal ' || -exit_status, 'with status ' || exit_status)
        || coalesce(': ' || nullif(left(trim(coalesce(
            list_filter(lines, lambda line: regexp_matches(line, '^\S.*(error|exception|panic|fatal)|^(error|panic|fatal)', 'i'))[-1],
            lines[-1]
        )), 200), ''), '') as what,
    arg_max(fault_name(fault, kind, node_id), observed_start_ms) as after_fault
from (select *, string_split(rtrim(output_tail, chr(10)), chr(10)) as lines from replicas)
left join faults on witnessed and ended_ms >= observed_start_ms and started_ms <= settled_ms
    and ended_ms <= greatest(settled_ms, observed_end_ms + setting('contract.recover_within_ms')::double)
where sigterm_ms is null and not killed_by_fault and not is_producer and ended_ms > 0 and exit_status is not null
    and ended_ms <= (select end_ms from shutdown where phase = 'service_draining')
group by all;

-- The stretches of load before the first fault and after the time to recover from the last, if both are long enough.
create temp view calm as
select
    from_ms,
    count(*) filter (created_ms < until_ms) as sent_before,
    count(*) filter (delivered_ms < until_ms) as done_before,
    count(*) filter (created_ms >= from_ms) as sent_after,
    count(*) filter (delivered_ms between from_ms and duration_ms) as done_after
from fate_rows, (select duration_ms from run), (
    select min(observed_start_ms) as until_ms, max(counted_from(observed_end_ms, noticeable_ms)) + setting('contract.recover_within_ms')::double as from_ms
    from faults
    where witnessed
)
where until_ms >= 3000 and duration_ms - from_ms >= 3000
group by from_ms
having least(sent_before, sent_after) >= 50;
