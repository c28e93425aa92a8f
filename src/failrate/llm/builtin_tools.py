"""Find the calls in a reply that aren't function calls: web search, hosted MCP, computer use."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from failrate.events import ToolOutcome
from failrate.jsondata import Json, JsonObject, mapping
from failrate.net.streams import parse_all

_ABOUT_THE_ITEM = ("id", "call_id", "type", "status", "name", "server_label")
_OUTPUTS = ("output", "outputs", "result", "results")


class BuiltInCall(NamedTuple):
    """A call, its outcome if the provider ran it, or both. An outcome alone has no name."""

    id: Json
    name: str | None
    arguments: Json = None
    outcome: ToolOutcome | None = None


def built_in_calls(protocol: str, body: JsonObject) -> Iterator[BuiltInCall]:
    """Those of a plain body's first choice."""
    if protocol == "responses":
        yield from _responses(body["output"])
    elif protocol == "anthropic":
        yield from _anthropic(body["content"])
    elif protocol == "gemini" and body.get("candidates"):
        yield from _gemini(body["candidates"][0])


def _responses(items: list[JsonObject]) -> Iterator[BuiltInCall]:
    for item in items:
        kind = item.get("type") or ""
        if kind.endswith("_call_output"):
            yield BuiltInCall(item.get("call_id"), None, outcome={"result": item.get("output")})
        if kind == "function_call" or not kind.endswith(("_call", "_approval_request")):
            continue
        left_out = (*_ABOUT_THE_ITEM, *_OUTPUTS, "error")
        arguments = item.get("action") or {k: v for k, v in item.items() if k not in left_out}
        if isinstance(written := item.get("arguments"), str):
            arguments = next(iter(parse_all([written.encode()])[0]), arguments)
        outcome: ToolOutcome | None = None
        # One with a `call_id` is for the application to run.
        if "call_id" not in item and kind.endswith("_call"):
            if item.get("error") or item.get("status") == "failed":
                outcome = {"error": item.get("error") or "failed"}
            elif item.get("status") in (None, "completed"):
                outcome = {"result": next((item[key] for key in _OUTPUTS if key in item), None)}
        if (approved := item.get("approval_request_id")) and outcome:
            yield BuiltInCall(approved, None, outcome=outcome)
        else:
            name = item.get("name") or kind.removesuffix("_call")
            yield BuiltInCall(item.get("call_id") or item.get("id"), name, arguments, outcome)


def _anthropic(blocks: list[JsonObject]) -> Iterator[BuiltInCall]:
    for block in blocks:
        kind = block.get("type") or ""
        if kind.endswith("_tool_use"):
            yield BuiltInCall(block.get("id"), block["name"], block.get("input") or {})
        elif kind.endswith("_tool_result"):
            content = block.get("content")
            failed = block.get("is_error") or "error_code" in mapping(content)
            outcome: ToolOutcome = {"error": content or "failed"} if failed else {"result": content}
            yield BuiltInCall(block.get("tool_use_id"), None, outcome=outcome)


def _gemini(candidate: JsonObject) -> Iterator[BuiltInCall]:
    if queries := mapping(candidate.get("groundingMetadata")).get("webSearchQueries"):
        yield BuiltInCall(None, "google_search", {"queries": queries}, {"result": None})
    if visited := mapping(candidate.get("urlContextMetadata")).get("urlMetadata"):
        urls = [entry.get("retrievedUrl") for entry in visited]
        yield BuiltInCall(None, "url_context", {"urls": urls}, {"result": None})
    for part in mapping(candidate.get("content")).get("parts") or ():
        if code := part.get("executableCode"):
            yield BuiltInCall("code", "code_execution", code)
        elif ran := part.get("codeExecutionResult"):
            worked = ran.get("outcome") == "OUTCOME_OK"
            outcome: ToolOutcome = {"result": ran.get("output")} if worked else {"error": ran}
            yield BuiltInCall("code", None, outcome=outcome)
