"""Copy the framework's own account of its tool calls and tokens into the trial."""

import pydantic_ai_app

import failrate


async def support(request: str) -> str:
    result = await pydantic_ai_app.support(request)
    trial = failrate.current_trial()
    for part in (part for message in result.new_messages() for part in message.parts):
        if part.part_kind == "tool-call":
            trial.log(
                {"type": "tool_call", "tool": part.tool_name, "arguments": part.args_as_dict()}
            )
    trial.usage(input_tokens=result.usage.input_tokens, output_tokens=result.usage.output_tokens)
    return result.output
