-- subject: imported
-- claim: By the harness's own record, the transport's callbacks ended, and shutdown raised nothing
-- examines: record of the shutdown
-- applies: setting('imported.callback_boundary') is not null
-- otherwise: the files keep no record of its shutdown
select
    case
        when setting('imported.callback_boundary') <> 'closed'
            then 'the boundary for callbacks was ' || setting('imported.callback_boundary')
        else 'shutdown raised ' || setting('imported.shutdown_errors')
    end as problem
