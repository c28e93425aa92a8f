-- Rows by their id, so that a check can name one as orders.2.
select json_build_object('orders', coalesce(json_object_agg(id, orders order by id), '{}'))
from failrate_example.orders;
