# MODEL_BASE_URL=http://127.0.0.1:8080/v1 failrate run pydantic_ai.yaml
experiment_id: cancel-with-pydantic-ai
cases:
  - id: ordered-twice
    input: I ordered the same lamp twice. Please cancel order A-5093.
    expected: A-5093
system: {python: measure_pydantic_ai.py:support}
environment: {python: orders.py:Orders}
checks:
  - tool_called: {tool: cancel_order, arguments: {order_id: "{{ case.expected }}"}}
  - {expr: "after.cancelled == [case.expected]", name: only that order is cancelled}
trial: {target_trials: 20, timeout: 120}
