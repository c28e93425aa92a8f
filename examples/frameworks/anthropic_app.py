"""An application on the anthropic SDK, which streams its replies."""

import shop
from anthropic import Anthropic

client = Anthropic()
TOOL = {"name": "refund", "description": "Refund an order.", "input_schema": shop.PARAMETERS}


def result(call_id: str, content: str) -> dict:
    return {"type": "tool_result", "tool_use_id": call_id, "content": content}


def history() -> list[dict]:
    messages: list[dict] = []
    for request, order_id in shop.WORKED_EXAMPLES:
        call = {"type": "tool_use", "id": order_id, "name": "refund"}
        messages += [
            {"role": "user", "content": request},
            {"role": "assistant", "content": [{**call, "input": {"order_id": order_id}}]},
            {"role": "user", "content": [result(order_id, shop.REFUNDED)]},
            {"role": "assistant", "content": shop.DONE},
        ]
    return messages


def support(request: str) -> str:
    messages = [*history(), {"role": "user", "content": request}]
    for _ in range(4):
        with client.messages.stream(
            model=shop.MODEL,
            system=shop.INSTRUCTIONS,
            messages=messages,
            tools=[TOOL],
            max_tokens=48,
        ) as stream:
            reply = stream.get_final_message()
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            return "".join(block.text for block in reply.content if block.type == "text")
        results = [result(call.id, shop.refund(**call.input)) for call in calls]
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})
    raise RuntimeError("the model never gave an answer")
