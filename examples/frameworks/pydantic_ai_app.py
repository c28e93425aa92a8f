"""An agent on Pydantic AI."""

import shop
from pydantic_ai import Agent, messages
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.usage import UsageLimits

agent = Agent(
    OpenAIChatModel(shop.MODEL),
    instructions=shop.INSTRUCTIONS,
    tools=[shop.refund],
    model_settings={"temperature": 0.7, "max_tokens": 48},
)


def history() -> list[messages.ModelMessage]:
    turns: list[messages.ModelMessage] = []
    for request, order_id in shop.WORKED_EXAMPLES:
        call = messages.ToolCallPart("refund", {"order_id": order_id}, order_id)
        turns += [
            messages.ModelRequest([messages.UserPromptPart(request)]),
            messages.ModelResponse([call]),
            messages.ModelRequest([messages.ToolReturnPart("refund", shop.REFUNDED, order_id)]),
            messages.ModelResponse([messages.TextPart(shop.DONE)]),
        ]
    return turns


async def support(request: str) -> str:
    limits = UsageLimits(request_limit=4)
    return (await agent.run(request, message_history=history(), usage_limits=limits)).output
