experiment_id: recordings-1
system: {python: agent.py:answer}
capture:
  upstreams: {openai: "${SHOP_MODEL_URL}"}
cases:
  - {id: mug, input: mug, expected: refunded 12}
  - {id: lamp, input: lamp, expected: refunded 45}
checks:
  - {equals: "{{ case.expected }}", name: right amount}
  - {tool_called: refund}
perturbations:
  - {id: throttled, model_fault: {kind: rate_limit, call: 2}, cases: [mug]}
prices: {input_per_million: 1000, output_per_million: 2000}
trial: {target_trials: 4, concurrency: 1}
