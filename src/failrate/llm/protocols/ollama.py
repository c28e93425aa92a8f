"""Ollama's own chat API. Its replies are read from captured traffic; `chat` can't use it."""

from __future__ import annotations

from failrate.jsondata import Json, JsonObject
from failrate.llm.protocols import openai
from failrate.llm.reply import Reply


def read(body: Json, sent: JsonObject) -> Reply:
    message = {**body["message"], "reasoning": body["message"].get("thinking")}
    choice = {"message": message, "finish_reason": body.get("done_reason")}
    usage = {
        "prompt_tokens": body.get("prompt_eval_count"),
        "completion_tokens": body.get("eval_count"),
    }
    return openai.read({"choices": [choice], "usage": usage}, sent)
