"""What both applications share: a shop's orders, its one tool, and the prompt."""

import os

BASE_URL = os.environ["MODEL_BASE_URL"]
MODEL = os.environ.get("MODEL_NAME", "smol")
API_KEY = os.environ.get("MODEL_API_KEY", "none")

INSTRUCTIONS = "You are a shop's support agent. To cancel an order, call cancel_order with its id."
# A very small model calls a tool only after it has been shown how.
WORKED_EXAMPLES = [
    ("I bought the wrong size. Please cancel order A-1180.", "A-1180"),
    ("Order A-2746 is no longer needed.", "A-2746"),
]
DONE = "I cancelled the order."

cancelled: list[str] = []


def cancel_order(order_id: str) -> dict[str, str]:
    """Cancel an order."""
    cancelled.append(order_id)
    return {"status": "cancelled"}
