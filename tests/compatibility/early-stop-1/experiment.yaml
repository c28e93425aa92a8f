experiment_id: stopping
system: {python: app.py:answer}
checks: [{equals: ok}]
trial: {target_trials: 10, concurrency: 1}
gate: {margin: 40%}
cases:
  - {id: a, input: []}
  - {id: b, input: []}
  - {id: c, input: []}
  - {id: d, input: [7]}
