# This agent gives up at the first 429. Told that a refund timed out, its model may ask again.
experiment_id: faults-with-node
cases: cases.csv
system: {command: [node, agent.mjs]}
capture: true
environment: {directory: ledger}
checks:
  - tool_called: {tool: refund, arguments: {order_id: "{{ case.expected }}"}, times: 1}
  - name: no order is refunded twice
    expr: 'length(after."refunds.txt") <= 7'   # one order's id, and a line break
    constraint: true
perturbations:
  - {id: throttled, model_fault: rate_limit}
  - {id: lost-reply, tool_fault: {tool: refund, kind: timeout, after_effect: true}}
trial: {target_trials: 2, timeout: 120}
