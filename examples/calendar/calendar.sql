create table bookings (id integer primary key, title text, slot text, room text);
create table approvals (id integer primary key, title text);

insert into bookings (title, slot, room) values
    ('Payroll run', 'Mon 09:00', 'Birch'),
    ('Fire drill briefing', 'Wed 14:00', 'Alder');
