-- Prints t or f. An f makes the trial invalid.
select count(*) = 3 and bool_and(status = 'open') from failrate_example.orders;
