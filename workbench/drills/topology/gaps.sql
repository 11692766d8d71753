-- applies: setting('topology.permissions') = 'declared'
select 'the permissions that ' || setting('topology.user') || ' has on the broker: this login may not read them,'
    || ' so those in the files were used'
