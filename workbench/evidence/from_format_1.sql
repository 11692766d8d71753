-- The migration from format 1. That recorded a service's sightings, with no links, and nothing of a fault but its kind.
update faults set traits = list_concat(
    if(kind in ('reset', 'refuse', 'half_open', 'broker_restart', 'broker_kill', 'close_connections', 'leader_kill',
        'rotate_credentials'), ['disconnects'], []),
    if(setting('subject') <> 'service' or kind in ('service_kill', 'service_freeze', 'child_kill', 'rolling_deploy',
        'database_latency', 'neighbour_relay', 'version_change', 'version_mismatch'), [], ['disturbs_publishing']),
    if(kind = 'half_open', ['silences'], [])
);
update replicas set part = case when is_producer then 'producer' when is_relay then 'relay' else 'service' end;
update dials set part = 'service';
update connections set part = 'service';

delete from raw.steps;
delete from raw.shapes;
insert into raw.shapes values
    (0, 'deliver', '', '', ['input']), (1, 'deliver', '', '', ['input', 'redelivered']), (2, 'ack', '', '', ['input']),
    (3, 'reject', '', '', ['input']), (4, 'requeue', '', '', ['input']), (5, 'publish', '', '', ['output']),
    (6, 'confirm', '', '', ['output']), (7, 'effect', '', '', []), (8, 'dead_letter', '', '', []),
    (9, 'poison', '', '', []), (10, 'destroy', '', '', []);
insert into raw.steps by name
select
    position,
    event_key,
    at_us,
    false as lost,
    list_position(
        ['ingress', '', 'ack', 'reject', '', 'publish', 'confirm', 'egress', 'dead_letter', 'poisoned', 'destroyed'], point::text
    ) - 1 + (route in ('redelivery', 'requeue'))::integer as shape
from raw.sightings
where setting('subject') = 'service';

-- It has no links, so any fault that had begun stands for the cause.
delete from raw.repeat_causes;
insert into raw.repeat_causes by name
select event_key, position, max(fault) as fault, if(point = 'ingress', 'redelivered', 'resent') as cause
from (
    from raw.sightings
    where setting('subject') = 'service' and point in ('ingress', 'publish')
    qualify route = 'resend' or route = 'redelivery' and position > min(position) over (partition by event_key, point)
)
join faults on witnessed and start_position <= position
group by event_key, position, point;
update faults set settled_ms = coalesce(observed_end_ms + recovery_ms, 'infinity'::double) where witnessed;
