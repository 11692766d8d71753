-- The tables of the reference relay and inbox consumer.
create table orders (id text primary key, amount integer not null);

create table outbox (
    position bigserial,
    id text primary key,
    routing_key text not null,
    version integer not null,
    also_version integer,
    payload text not null,
    status text not null default 'pending',
    marked_at timestamptz
);
create index on outbox (status, position) where status <> 'published';

create table inbox (event_id text primary key);
create table shipments (event_id text primary key);
-- Append-only, because a unique key would hide an event that was applied twice.
create table effects (event_id text not null);
