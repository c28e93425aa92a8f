"""A stand-in for an agent that writes SQL. Three times in ten, it leaves out half of the WHERE."""

import json
import os
import random
import subprocess
import sys

request = json.load(sys.stdin)
careless = random.Random(os.environ["FAILRATE_SEED"]).random() < 0.3

sql = "update failrate_example.orders set status = 'cancelled' where customer = :'customer'"
if not careless:
    sql += " and item = :'item'"

variables = [f"--set={name}={value}" for name, value in request.items()]
subprocess.run(
    ["psql", "-Xq", "--set=ON_ERROR_STOP=1", *variables], input=sql, text=True, check=True
)
print(f"Your {request['item']} order is cancelled.")
