-- subject: pipeline
-- claim: Every event left with the payload, clock and links that it was sent with
-- examines: copies at egress
-- failure: copies left the pipeline changed
select
    event_key,
    at_us / 1000 as at_ms,
    case when s.fingerprint <> e.fingerprint then coalesce('it left as ' || content, 'it left changed') end as problem
from raw.sightings s
join raw.events e using (event_key)
left join raw.contents using (position)
where point = 'egress'
