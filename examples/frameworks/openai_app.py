"""An application on the openai SDK, whose client is built on import and retries twice."""

import json

import shop
from openai import OpenAI

client = OpenAI()
TOOL = {"name": "refund", "description": "Refund an order.", "parameters": shop.PARAMETERS}


def support(request: str) -> str:
    messages = [{"role": "system", "content": shop.INSTRUCTIONS}, *shop.history()]
    messages.append({"role": "user", "content": request})
    for _ in range(4):
        completion = client.chat.completions.create(
            model=shop.MODEL,
            messages=messages,
            tools=[{"type": "function", "function": TOOL}],
            temperature=0.7,
            max_tokens=48,
        )
        reply = completion.choices[0].message
        if not reply.tool_calls:
            return reply.content or ""
        messages.append(reply)
        for call in reply.tool_calls:
            result = shop.refund(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise RuntimeError("the model never gave an answer")
