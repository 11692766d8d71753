-- subject: service
-- claim: On SIGTERM, each replica ended within its grace period
-- examines: SIGTERMs sent
-- applies: exists (from replicas where sigterm_ms is not null)
-- otherwise: no replica was alive to be sent SIGTERM
select
    sigterm_ms as at_ms,
    case
        when needed_sigkill
        then 'replica ' || replica || ' needed SIGKILL, ' || setting('service.grace_ms') || ' ms after SIGTERM'
    end as problem
from replicas
where sigterm_ms is not null
