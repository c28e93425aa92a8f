-- Everything lives in a schema of its own, which each trial drops and makes again.
set client_min_messages = warning;
drop schema if exists failrate_example cascade;
create schema failrate_example;
create table failrate_example.orders (
    id integer primary key,
    customer text not null,
    item text not null,
    status text not null default 'open'
);
insert into failrate_example.orders (id, customer, item)
values (1, 'Ada', 'lamp'), (2, 'Ben', 'desk'), (3, 'Ben', 'chair');
