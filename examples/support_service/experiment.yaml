# pip install fastapi uvicorn
# uvicorn service:app --host 127.0.0.1 --port 8000 &
# failrate run
experiment_id: support-service
system:
  http:
    url: ${SUPPORT_URL:-http://127.0.0.1:8000}/chat
    conversation: true
    body:
      text: "{{ message }}"
      session: "{{ trial.session }}"
      conversation_id: "{{ kept.id }}"
    keep: {id: conversation_id}
    stream: delta
    stream_end: type == 'done'
# To have a model play the customer: user: {model: {base_url: URL, model: NAME}, max_turns: 6}
user: {python: customer.py:customer, max_turns: 6}
cases: cases.yaml
trial: {target_trials: 5}
