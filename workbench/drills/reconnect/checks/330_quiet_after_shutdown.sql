-- subject: service
-- needs: drill = reconnect
-- claim: Stopped in the middle of an outage, the service made no further attempt
-- examines: SIGTERMs sent
-- applies: exists (from replicas where sigterm_ms is not null)
-- otherwise: no replica was alive to be sent SIGTERM
select
    sigterm_ms as at_ms,
    -- An attempt may be on its way as the signal comes.
    (
        select 'it tried to connect ' || round(min(at_ms) - sigterm_ms)::bigint || ' ms after SIGTERM'
        from reconnect_dials
        where at_ms > sigterm_ms + 300
    ) as problem
from replicas
where sigterm_ms is not null
