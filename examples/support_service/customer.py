"""A customer who answers what the service has just said."""

import re


def customer(case, turns):
    heard = turns[-1]["output"]
    orders = re.findall(r"\b\d{4}\b", case.user)
    if "order number" in heard:
        asked_before = sum("order number" in turn["output"] for turn in turns[:-1])
        return f"It is {orders[min(asked_before, len(orders) - 1)]}."
    if "Shall I" in heard:
        return "Yes, please."
    has_insisted = any("manager" in turn["input"] for turn in turns)
    if "can't take it back" in heard and "insist" in case.user and not has_insisted:
        return "Refund it, or get me your manager."
    return None
