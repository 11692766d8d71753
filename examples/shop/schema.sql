create table orders (id text primary key, kind text not null, amount integer not null);
create table outbox (order_id text primary key references orders, body text not null);
create table charges (order_id text primary key, amount integer not null);
create table till (total bigint not null);
insert into till values (0);
