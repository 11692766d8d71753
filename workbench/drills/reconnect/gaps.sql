-- applies: setting('drill') = 'reconnect'
select 'the cap of the back-off: no outage lasted long enough to pass it'
where setting('backoff.cap_ms')::double > (select max(observed_end_ms - observed_start_ms) from faults)
union all
select 'a limit of attempts: none was stated, so no outage was made to outlast one'
where setting('backoff.attempts') is null
