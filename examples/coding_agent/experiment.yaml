# A coding agent on three small repositories, judged by tests that it never sees.
#   failrate run examples/coding_agent
# Put your own agent under `command`. With `idle` or `delete-tests` there, every trial fails.
experiment_id: coding-agent
system:
  command: [python, agent.py, fix]
environment:
  directory: repos/{{ case.id }}
cases:
  - {id: slug, input: "In titles.py, extra spaces give extra hyphens. Fix it."}
  - {id: median, input: "In averages.py, the median of an even count is wrong. Fix it."}
  - {id: leap, input: "years.py takes 1900 for a leap year. Fix it."}
checks:
  - name: hidden tests
    command: [python, -m, unittest]
    files: hidden_tests/{{ case.id }}
    timeout: 60
trial: {target_trials: 3}
