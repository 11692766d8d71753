-- subject: service
-- needs: drill = credential-rotation
-- claim: After the rotation, refused logins ended within the deadline, and a new login succeeded
-- examines: rotations, and logins after them
with
rotation as (
    select observed_start_ms as from_ms, observed_end_ms + setting('contract.recover_within_ms')::double as deadline_ms
    from faults
    where kind = 'rotate_credentials' and witnessed
),
watch as (select coalesce((select end_ms from shutdown where phase = 'running'), ended_ms) as until_ms from run),
logins as (from dials, rotation where at_ms >= from_ms)
select
    from_ms as at_ms,
    case when not too_soon and not exists (from logins where outcome = 'opened' and at_ms <= deadline_ms)
        then 'no login succeeded by the deadline, and the broker refused '
            || (select count(*) from logins where outcome = 'login_refused') end as problem,
    case when too_soon then 'the run was cut off before the deadline' end as doubt
from (select *, cut_off() and until_ms <= deadline_ms as too_soon from rotation, watch)
union all
select at_ms, case when outcome = 'login_refused' and at_ms > deadline_ms then 'a login was refused after the deadline' end, null
from logins
