-- A policy that shows rows only to a session that names its tenant. A background relay names none.
alter table outbox add column tenant text not null default 'first';
alter table outbox enable row level security;
create policy own_tenant on outbox using (tenant = current_setting('app.tenant', true));
