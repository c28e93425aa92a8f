experiment_id: refund-with-node
cases: cases.csv
system: {command: [node, agent.mjs]}
capture: true
checks:
  - tool_called: {tool: refund, arguments: {order_id: "{{ case.expected }}"}, times: 1}
trial: {target_trials: 4, timeout: 120}
