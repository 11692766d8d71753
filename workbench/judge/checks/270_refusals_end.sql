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
logins as (from dials, rotation where at_ms >= from_ms)
select
    from_ms as at_ms,
    case when not exists (from logins where outcome = 'opened' and at_ms <= deadline_ms)
        then 'no login succeeded by the deadline, and the broker refused '
            || (select count(*) from logins where outcome = 'login_refused') end as problem
from rotation
union all
select at_ms, case when outcome = 'login_refused' and at_ms > deadline_ms then 'a login was refused after the deadline' end
from logins
