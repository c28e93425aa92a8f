# A model whose tools come from an MCP server. It needs: pip install 'failrate[mcp]'
#   MODEL_URL=http://127.0.0.1:8080/v1 MODEL=my-model failrate run examples/mcp
experiment_id: shop-mcp
system:
  chat:
    base_url: ${MODEL_URL:-http://127.0.0.1:8080/v1}
    model: ${MODEL:-local}
    system_prompt: You look after a shop's orders. Use the tools, and answer in one sentence.
    tools:
      - mcp: {command: [python, server.py, shop.db]}   # each trial has its own server and shop.db
environment: {sqlite: shop.sql}
cases:
  - id: open
    input: Please cancel order 17.
    checks:
      - only_changed: orders.17
      - tool_called: cancel_order
  - id: shipped
    input: Please cancel order 18.
    checks:
      - unchanged
      - contains: shipped
trial: {target_trials: 5, concurrency: 2}
