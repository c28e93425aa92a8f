"""Gemini's generateContent API. Its replies are read from captured traffic; `chat` can't use it."""

from __future__ import annotations

from failrate.jsondata import Json, JsonObject, mapping
from failrate.llm.reply import Finish, Reply, ToolCall, amounts, assistant_message, finish_of
from failrate.usage import add_usage

_REFUSALS = ("safety", "recitation", "blocklist", "prohibited_content", "spii", "image_safety")
_FINISHES: dict[str, Finish] = {
    "stop": "stop",
    "max_tokens": "length",
    "malformed_function_call": "error",
    "unexpected_tool_call": "error",
    **dict.fromkeys(_REFUSALS, "refusal"),
}


def read(body: Json, sent: JsonObject) -> Reply:
    blocked = mapping(body.get("promptFeedback")).get("blockReason")
    candidate = {} if blocked else body["candidates"][0]
    text = thoughts = ""
    calls: list[ToolCall] = []
    for part in mapping(candidate.get("content")).get("parts") or ():
        if call := part.get("functionCall") or part.get("function_call"):
            calls.append(ToolCall.read(call.get("id"), call["name"], call.get("args"), calls))
        elif part.get("thought"):
            thoughts += part.get("text") or ""
        else:
            text += part.get("text") or ""
    usage = mapping(body.get("usageMetadata"))
    used = amounts(
        input_tokens=usage.get("promptTokenCount"),
        output_tokens=usage.get("candidatesTokenCount"),
        cached_tokens=usage.get("cachedContentTokenCount"),
    )
    # Thinking and the results of built-in tools are billed, but counted apart.
    apart = amounts(
        input_tokens=usage.get("toolUsePromptTokenCount"),
        output_tokens=usage.get("thoughtsTokenCount"),
    )
    add_usage(used, apart)
    reason = blocked or candidate.get("finishReason")
    finish = "refusal" if blocked else finish_of(reason, _FINISHES)
    return Reply(text, calls, finish, reason, assistant_message(text, calls), used).parted(
        thoughts, None
    )
