experiment_id: refund-with-agents
cases: cases.csv
system: {python: agents_app.py:support}
capture: true
checks:
  - tool_called: {tool: refund, arguments: {order_id: "{{ case.expected }}"}, times: 1}
trial: {target_trials: 4, timeout: 120}
