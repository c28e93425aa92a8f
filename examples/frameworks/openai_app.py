"""An application on the openai SDK. It knows nothing of failrate."""

import json

import shop
from openai import OpenAI

client = OpenAI(base_url=shop.BASE_URL, api_key=shop.API_KEY, max_retries=0)
TOOLS = {"cancel_order": shop.cancel_order}
SCHEMA = {
    "name": "cancel_order",
    "description": "Cancel an order.",
    "parameters": {
        "type": "object",
        "properties": {"order_id": {"type": "string"}},
        "required": ["order_id"],
    },
}


def history() -> list:
    messages: list = [{"role": "system", "content": shop.INSTRUCTIONS}]
    for request, order_id in shop.WORKED_EXAMPLES:
        function = {"name": "cancel_order", "arguments": json.dumps({"order_id": order_id})}
        call = {"id": order_id, "type": "function", "function": function}
        messages += [
            {"role": "user", "content": request},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": order_id, "content": '{"status": "cancelled"}'},
            {"role": "assistant", "content": shop.DONE},
        ]
    return messages


def support(request: str) -> str:
    messages = [*history(), {"role": "user", "content": request}]
    for _ in range(3):
        completion = client.chat.completions.create(
            model=shop.MODEL,
            messages=messages,
            tools=[{"type": "function", "function": SCHEMA}],
            temperature=0.7,
            max_tokens=48,
        )
        reply = completion.choices[0].message
        if not reply.tool_calls:
            return reply.content or ""
        messages.append(reply)
        for call in reply.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            messages.append(
                {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)}
            )
    raise RuntimeError("the model never gave an answer")
