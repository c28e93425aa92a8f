"""Run trials on a Dask cluster.

The user's code never runs in a Dask worker's own process. Each worker starts a *station*, a
process that runs this run's trials in ordinary lanes, and a Dask task only carries one message
to a station and its reply back. A message can be repeated without effect, so when a worker dies,
a task on its machine collects the same trial's record, and no trial is run twice.
"""
