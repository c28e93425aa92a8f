# The SDK retries twice, so it outlasts one 429 and not three.
experiment_id: faults-with-openai
cases: cases.csv
system: {python: openai_app.py:support}
capture: true
checks:
  - tool_called: {tool: refund, arguments: {order_id: "{{ case.expected }}"}, times: 1}
perturbations:
  - {id: throttled, model_fault: rate_limit}
  - {id: throttled-for-long, model_fault: {kind: rate_limit, times: 3}}
trial: {target_trials: 2, timeout: 120}
