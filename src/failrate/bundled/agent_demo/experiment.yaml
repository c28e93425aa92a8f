experiment_id: refund-agent-demo

system:
  command: [python3, agent.py, "{{ trial.seed }}"]

# For a model of your own, `capture: true` is enough. checks.py starts the scripted one.
capture:
  upstreams: {openai: "${FAILRATE_DEMO_URL}"}

cases:
  - {id: mug, input: The mug in order 1042 arrived broken., expected: 12}
  - {id: lamp, input: The lamp in order 2177 doesn't work., expected: 45}
  - {id: scarf, input: The scarf in order 3305 is torn., expected: 28}

checks:
  - {python: checks.py:refund_is_right, name: right refund}

trial: {target_trials: 20, concurrency: 2}
population: {kind: regression}
metadata: {seed: 42}
