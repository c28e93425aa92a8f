create table orders (id integer primary key, item text, status text);
insert into orders values (17, 'boots', 'open'), (18, 'tent', 'shipped');
