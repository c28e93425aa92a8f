"""Assemble a model's streamed reply into the body that it would have sent unstreamed."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from failrate.jsondata import Json, JsonObject, as_text, load_json, mapping
from failrate.net.streams import DONE, json_lines, parse_all, server_sent_events

_FIRST_CHARACTER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(.?)")
_A_TOKEN = re.compile(
    rb'"(content|delta|text|thinking|reasoning(_content)?|arguments|partial_json)":\s*"[^"]'
    rb'|"functionCall"'
)
_LAST_RESPONSE_EVENTS = ("response.completed", "response.incomplete", "response.failed")


@dataclass(slots=True)
class Assembled:
    """A reply's plain body, or as much of it as arrived."""

    body: Json
    ended: bool = True
    """False for a stream that stopped before the protocol's own mark of the end."""
    error: Json = None
    """The error that the server put in a reply that began well."""
    streamed: bool = False


def assemble(protocol: str, data: bytes) -> Assembled:
    """Read a reply, streamed or not. Servers mislabel streams, so the bytes alone decide.

    What can't be read raises ValueError, LookupError, TypeError or AttributeError.
    """
    first = _FIRST_CHARACTER.match(data)[1]  # type: ignore[index]
    if first in (b"{", b"["):
        try:
            body = load_json(data, lenient=True)
        except ValueError:
            if first == b"[":
                raise
            events = json_lines(data)
        else:
            if isinstance(body, list):
                return assemble_chunks(protocol, body)
            error = body.get("error") or None
            return Assembled(body, body.get("done") is not False, error)
    else:
        events = server_sent_events(data)
    pieces = [piece for name, piece in events if piece and name != b"error"]
    done = bool(pieces) and pieces[-1].strip() == DONE
    chunks, bad = parse_all(pieces[:-1] if done else pieces)
    if not events or (bad and bad != [len(pieces) - 1]):  # Only the last can have been cut off.
        raise ValueError("is neither JSON nor a stream of it")
    whole = assemble_chunks(protocol, chunks)
    if whole.error is None and (errors := [piece for name, piece in events if name == b"error"]):
        said = next(iter(parse_all(errors)[0]), None) or errors[0].decode(errors="replace")
        whole.error = mapping(said).get("error") or said or "an error event"
    # Some servers give no finish reason, and say only that they are done.
    whole.ended |= done and protocol == "openai" and bool(whole.body["choices"])
    return whole


def assemble_chunks(protocol: str, chunks: list[Json]) -> Assembled:
    error = None
    for position, chunk in enumerate(chunks):
        if chunk.get("error") or chunk.get("type") == "error":
            error, chunks = chunk.get("error") or chunk, chunks[: position + 1]
            break
    if chunks and error is None and protocol not in map(protocol_of, chunks):
        raise ValueError("is a stream of another protocol")
    body, ended = _ASSEMBLERS[protocol](chunks)
    return Assembled(body, ended, error or body.get("error") or None, streamed=True)


def protocol_of(chunk: Json) -> str | None:
    """The protocol whose streams hold such an event, if any."""
    chunk = mapping(chunk)
    kind = str(chunk.get("type"))
    if isinstance(chunk.get("choices"), list):
        return "openai"
    if kind.startswith("response."):
        return "responses"
    if kind == "message_start" and "role" in mapping(chunk.get("message")):
        return "anthropic"
    if "candidates" in chunk or "promptFeedback" in chunk:
        return "gemini"
    return "ollama" if "done" in chunk and "content" in mapping(chunk.get("message")) else None


def first_token_at(stream: bytes) -> int | None:
    """How many bytes of a model's stream come up to its first text, reasoning or arguments."""
    # A Responses stream opens with a copy of the request's settings, which may hold text.
    start = max(stream.find(b"response.output_"), 0)
    found = _A_TOKEN.search(stream, start)
    return found.end() if found else None


def _extend(whole: JsonObject, delta: JsonObject) -> None:
    """Add a piece of a message: text and lists are joined, and anything else is replaced."""
    for key, value in delta.items():
        if value is not None:
            had = whole.get(key)
            joins = type(had) is type(value) and type(value) in (str, list) and key != "role"
            whole[key] = had + value if joins else value


def _chat(chunks: list[Json]) -> tuple[JsonObject, bool]:
    body: JsonObject = {}
    choices: dict[Json, JsonObject] = {}
    for chunk in chunks:
        if "model" not in body or chunk.get("usage"):
            body.update({key: value for key, value in chunk.items() if value})
        for piece in chunk.get("choices") or ():
            index = piece.get("index") or 0
            if index not in choices:
                choices[index] = {"index": index, "finish_reason": None, "message": {}, "texts": []}
            choice, delta = choices[index], piece.get("delta")
            if delta and len(delta) == 1 and type(text := delta.get("content")) is str:
                choice["texts"].append(text)  # Nearly every event is one of these.
            elif delta:
                if type(text := delta.get("content")) is str:
                    choice["texts"].append(text)
                    delta["content"] = None
                _extend(choice["message"], delta)
                if "function_call" in delta:
                    _extend(choice.setdefault("legacy", {}), delta["function_call"] or {})
            if reason := piece.get("finish_reason"):
                choice["finish_reason"] = reason
    for choice in choices.values():
        message = choice["message"]
        text = "".join(choice.pop("texts"))
        parts = message.get("content")
        message["content"] = [*parts, {"type": "text", "text": text}] if parts else text
        message["function_call"] = choice.pop("legacy", None)
        message["tool_calls"] = _chat_calls(message.get("tool_calls") or [])
    body["choices"] = [choices[index] for index in sorted(choices)]
    return body, bool(choices) and all(choice["finish_reason"] for choice in choices.values())


def _chat_calls(pieces: list[JsonObject]) -> list[JsonObject]:
    calls: list[JsonObject] = []
    latest: dict[Json, JsonObject] = {}
    for piece in pieces:
        key = "custom" if piece.get("custom") else "function"
        part, call = piece.get(key) or {}, latest.get(piece.get("index"))
        # Some servers give every call the same index, or none, and some repeat the name.
        if call is None or (part.get("name") and _starts_another(call, piece)):
            calls.append(call := {**piece, key: {}})
            latest[piece.get("index")] = call
        whole = call.setdefault(key, {})
        if part.get("name") == whole.get("name"):
            part = {**part, "name": None}
        _extend(whole, part)
        call["id"] = call.get("id") or piece.get("id")
    return calls


def _starts_another(call: JsonObject, piece: JsonObject) -> bool:
    if piece.get("id") and call.get("id"):
        return bool(piece["id"] != call["id"])
    written = as_text(mapping(call.get("function")).get("arguments") or "")
    return bool(written.strip()) and not parse_all([written.encode()])[1]


def _responses(chunks: list[Json]) -> tuple[JsonObject, bool]:
    body: JsonObject = {}
    items: dict[Json, JsonObject] = {}
    last = chunks[-1] if chunks else {}
    if last.get("type") in _LAST_RESPONSE_EVENTS and last["response"].get("output"):
        return last["response"], True
    ended = False
    for chunk in chunks:
        kind, place = chunk.get("type"), chunk.get("output_index", len(items) - 1)
        if "response" in chunk:
            body, ended = chunk["response"], kind in _LAST_RESPONSE_EVENTS
        elif kind == "response.output_item.added":
            items[chunk.get("output_index", len(items))] = chunk["item"]
        elif kind == "response.output_item.done":
            items[place] = chunk["item"]
        elif kind == "response.function_call_arguments.delta":
            _extend(items[place], {"arguments": chunk["delta"]})
        elif kind == "response.output_text.delta":
            part = {"type": "output_text", "text": chunk["delta"]}
            _extend(items.setdefault(place, {"type": "message"}), {"content": [part]})
    return {**body, "output": body.get("output") or list(items.values())}, ended


def _anthropic(chunks: list[Json]) -> tuple[JsonObject, bool]:
    body: JsonObject = {}
    blocks: dict[Json, JsonObject] = {}
    for chunk in chunks:
        kind = chunk.get("type")
        if kind == "content_block_delta":
            block = blocks.setdefault(chunk["index"], {"type": "text"})
            for key, value in chunk["delta"].items():
                if key == "citation":
                    _extend(block, {"citations": [value]})
                elif key != "type" and isinstance(value, str):
                    block[key] = (block.get(key) or "") + value
        elif kind == "content_block_start":
            blocks[chunk["index"]] = chunk["content_block"]
        elif kind == "message_start":
            body = chunk["message"]
        elif kind == "message_delta":
            counts = {key: n for key, n in mapping(chunk.get("usage")).items() if n}
            body.update(chunk["delta"], usage={**mapping(body.get("usage")), **counts})
    for block in blocks.values():
        if written := block.pop("partial_json", None):
            block["input"] = next(iter(parse_all([written.encode()])[0]), written)
        elif block.get("type") == "text":
            block.setdefault("text", "")
    body["content"] = [*(body.get("content") or ()), *blocks.values()]
    stopped = any(chunk.get("type") == "message_stop" for chunk in reversed(chunks))
    return body, stopped or bool(body.get("stop_reason"))


def _gemini(chunks: list[Json]) -> tuple[JsonObject, bool]:
    body: JsonObject = {}
    candidates: dict[Json, JsonObject] = {}
    for chunk in chunks:
        body.update(chunk)
        for piece in chunk.get("candidates") or ():
            whole = candidates.setdefault(piece.get("index", 0), {"content": {"parts": []}})
            whole["content"]["parts"] += mapping(piece.get("content")).get("parts") or ()
            whole.update(piece, content=whole["content"])
    body["candidates"] = list(candidates.values())
    if not candidates:
        return body, bool(mapping(body.get("promptFeedback")).get("blockReason"))
    return body, all(candidate.get("finishReason") for candidate in candidates.values())


def _ollama(chunks: list[Json]) -> tuple[JsonObject, bool]:
    message: JsonObject = {}
    for chunk in chunks:
        _extend(message, chunk.get("message") or {})
    last = chunks[-1] if chunks else {}
    return {**last, "message": message}, bool(last.get("done"))


_ASSEMBLERS: dict[str, Callable[[list[Json]], tuple[JsonObject, bool]]] = {
    "openai": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "ollama": _ollama,
}
