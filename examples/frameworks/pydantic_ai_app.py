"""An agent on Pydantic AI. It knows nothing of failrate."""

import shop
from pydantic_ai import Agent, messages
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.usage import UsageLimits

provider = OpenAIProvider(base_url=shop.BASE_URL, api_key=shop.API_KEY)
agent = Agent(
    OpenAIChatModel(shop.MODEL, provider=provider),
    instructions=shop.INSTRUCTIONS,
    tools=[shop.cancel_order],
    model_settings={"temperature": 0.7, "max_tokens": 48},
)


def history() -> list[messages.ModelMessage]:
    turns: list[messages.ModelMessage] = []
    for request, order_id in shop.WORKED_EXAMPLES:
        call = messages.ToolCallPart("cancel_order", {"order_id": order_id}, order_id)
        result = messages.ToolReturnPart("cancel_order", '{"status": "cancelled"}', order_id)
        turns += [
            messages.ModelRequest([messages.UserPromptPart(request)]),
            messages.ModelResponse([call]),
            messages.ModelRequest([result]),
            messages.ModelResponse([messages.TextPart(shop.DONE)]),
        ]
    return turns


async def support(request: str):
    limits = UsageLimits(request_limit=3)
    return await agent.run(request, message_history=history(), usage_limits=limits)
