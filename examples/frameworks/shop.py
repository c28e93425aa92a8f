"""What the Python applications share: the shop's one tool, and the prompt."""

import json
import os

MODEL = os.environ.get("MODEL_NAME", "smol")
INSTRUCTIONS = "You are a shop's support agent. To refund an order, call refund with its id."
# A very small model calls a tool only after it has been shown how.
WORKED_EXAMPLES = [
    ("I bought the wrong size. Please refund order A-1180.", "A-1180"),
    ("Order A-2746 never came.", "A-2746"),
]
REFUNDED = '{"status": "refunded"}'
DONE = "I refunded the order."
PARAMETERS = {
    "type": "object",
    "properties": {"order_id": {"type": "string"}},
    "required": ["order_id"],
}


def refund(order_id: str) -> str:
    """Refund an order."""
    return REFUNDED


def history() -> list[dict]:
    """The worked examples, as Chat Completions messages."""
    messages: list[dict] = []
    for request, order_id in WORKED_EXAMPLES:
        function = {"name": "refund", "arguments": json.dumps({"order_id": order_id})}
        call = {"id": order_id, "type": "function", "function": function}
        messages += [
            {"role": "user", "content": request},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": order_id, "content": REFUNDED},
            {"role": "assistant", "content": DONE},
        ]
    return messages
