"""Join the events of a service's streamed reply into its output."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import jmespath
from jmespath.exceptions import JMESPathError

from failrate.errors import RunAborted, SystemFailure
from failrate.jsondata import Json, as_list, as_text, mapping
from failrate.llm.reading import WRONG_SHAPE, read_reply
from failrate.llm.reply import ToolCall
from failrate.llm.streams import assemble, first_token_at, protocol_of
from failrate.net.response import Response, decode_json, stream_ended_early
from failrate.net.streams import DONE, STREAM_TYPE, StreamEvent, json_lines, server_sent_events
from failrate.redaction import redact
from failrate.text import clip

_ONLY_EVENTS = re.compile(rb"(?:(?:data|event|id|retry|):.*+\n|\r?\n)++(?:data:.*)?")
_NUMBERED_PARTS = re.compile(rb'(?:[1-9a-k]:["{\[].*+\n)*+0:".*+(?:\n[0-9a-k]:.*+)*+\n?')
"""The data stream of Vercel's AI SDK up to version 4, in which 0 marks text and 3 an error."""
_BETWEEN_OBJECTS = re.compile(rb"}\s*{")
_NOT_TEXT = (b"done", b"end", b"close", b"ping", b"heartbeat", b"keepalive")


@dataclass
class Joined:
    text: str
    first_token_at: int | None
    """How many bytes of the body had come when the text began."""
    body: Json = None
    """The plain body that a model protocol's stream stands for."""
    calls: list[ToolCall] = field(default_factory=list)


class StreamReader:
    """`piece` and `end` are the JMESPaths of the spec's `stream` and `stream_end`."""

    def __init__(self, piece: str | None, end: str | None) -> None:
        self._piece = jmespath.compile(piece) if piece else None
        self._end = jmespath.compile(end) if end else None

    def read(self, response: Response, has_output: bool) -> Joined | None:
        """The joined stream, or None if the reply isn't one."""
        events = self._events(response, has_output)
        if events is None:
            return None
        values = [_value(name, data) for name, data in events]
        self._require_whole(response, events, values)
        if protocol := next(filter(None, map(protocol_of, values[:3])), None):
            joined = _from_model(protocol, response, needs_text=self._piece is None)
            if self._piece is None:  # Otherwise the protocol only says whether it is whole.
                return joined
        kept = [
            (event, value)
            for event, value in zip(events, values, strict=True)
            if event[1].strip() != DONE and (isinstance(value, dict) or event[0] not in _NOT_TEXT)
        ]
        if self._piece is None:
            _require_plain_text(kept)
        quoted = all(data[:1] == b'"' == data[-1:] for (_, data), _ in kept)
        pieces, first = [], None
        for (_, data), value in kept:
            if isinstance(value, str) and quoted:
                value = _decoded(data, value)
            found = _search(self._piece, value) if self._piece else value
            for piece in as_list(found):
                if piece is not None and not isinstance(piece, bool):
                    pieces.append(as_text(piece))
                    if piece != "" and first is None:
                        first = response.body.find(data) + len(data)
        if not pieces:
            where = f" at `{self._piece.expression}`" if self._piece else ""
            raise response.malformed(f"is a stream with no text{where}")
        return Joined("".join(pieces), first)

    def values(self, response: Response, has_output: bool) -> list[Json]:
        """The JSON of each event or, if the reply is no stream, of its whole body."""
        events = self._events(response, has_output)
        return [_value(*event) for event in events or [(b"", response.body)]]

    def _events(self, response: Response, has_output: bool) -> list[StreamEvent] | None:
        kind, body = response.headers.get("content-type", "").lower(), response.body
        if "event-stream" in kind:
            return server_sent_events(body)
        if _ONLY_EVENTS.fullmatch(body) and b"data:" in body and re.search(rb"\n\r?\n", body):
            return server_sent_events(body)  # Sent under another content type.
        if STREAM_TYPE.search(kind):
            return json_lines(body)
        if _NUMBERED_PARTS.fullmatch(body):
            parts = re.findall(rb"^([03]):(.*)", body, re.MULTILINE)
            return [(b"error" if code == b"3" else b"", data) for code, data in parts]
        if self._piece is None and not (body[:1] == b"{" and _BETWEEN_OBJECTS.search(body)):
            return None
        if (whole := _decoded(body, None)) is not None:
            return (
                None if has_output else [(b"", as_text(each).encode()) for each in as_list(whole)]
            )
        lines = json_lines(body if b"\n" in body.strip() else _one_to_a_line(body))
        if self._piece or protocol_of(_value(*lines[0])):
            return lines
        # A body of a known length may be a document of JSON lines, and not a stream.
        as_it_came = "content-length" not in response.headers
        return lines if as_it_came and all(mapping(_value(*line)) for line in lines) else None

    def _require_whole(
        self, response: Response, events: list[StreamEvent], values: list[Json]
    ) -> None:
        for (name, _), value in zip(events, values, strict=True):
            fields = mapping(value)
            if name == b"error" or fields.get("error") or fields.get("type") == "error":
                raise _stream_error(response, fields.get("error") or value or "an error event")
        if not events:
            raise stream_ended_early(response.excerpt)
        last, data = values[-1], events[-1][1].strip()
        garbled = [isinstance(value, str) and value.startswith("{") for value in values]
        of_objects = any(isinstance(value, dict) for value in values)
        unclosed = isinstance(last, str) and not response.body.endswith((b"\n", b"\r"))
        cut = unclosed or (garbled[-1] and of_objects) or mapping(last).get("done") is False
        if (cut and data != DONE) or not self._has_its_end(events, values):
            raise stream_ended_early(response.excerpt)
        if of_objects and any(garbled):
            raise response.malformed("is a stream with an event that is not JSON")

    def _has_its_end(self, events: list[StreamEvent], values: list[Json]) -> bool:
        if self._end is None:
            return True
        names = (name.decode(errors="replace") for name, _ in events)
        return any(
            _search(self._end, {"event": name, "data": value, **mapping(value)})
            for name, value in zip(names, values, strict=True)
        )


def _one_to_a_line(body: bytes) -> bytes:
    """Put a line break between JSON objects that follow each other without one."""
    return re.sub(rb'("(?:[^"\\]++|\\.)*+"?)|}(?= *{)', lambda found: found[1] or b"}\n", body)


def _value(name: bytes, data: bytes) -> Json:
    """An event as a JMESPath sees it: its JSON object, with its name as `event`, or its text."""
    text = data.decode(errors="replace")
    value = _decoded(data, None) if data.lstrip()[:1] in (b"{", b"[") else None
    if isinstance(value, dict):
        return {"event": name.decode(errors="replace"), **value} if name else value
    return value if isinstance(value, list) and any(map(mapping, value)) else text


def _decoded(data: bytes, otherwise: Json) -> Json:
    try:
        return decode_json(data)
    except ValueError:
        return otherwise


def _search(path: jmespath.parser.ParsedResult, value: Json) -> Json:
    try:
        return path.search(value)
    except JMESPathError:
        return None


def _from_model(protocol: str, response: Response, needs_text: bool) -> Joined | None:
    try:
        whole = assemble(protocol, response.body)
        if whole.error:
            raise _stream_error(response, whole.error)
        if not whole.ended:
            raise stream_ended_early(response.excerpt)
        reply = read_reply(protocol, whole.body, {}, response.headers)
    except WRONG_SHAPE:
        if needs_text:
            raise response.malformed(f"doesn't follow the {protocol} protocol") from None
        return None
    if reply.finish in ("error", "other"):
        raise _stream_error(response, f"it ended with `{reply.reason}`")
    return Joined(reply.text, first_token_at(response.body), whole.body, reply.tool_calls)


def _stream_error(response: Response, error: Json) -> SystemFailure:
    said = clip(redact(as_text(mapping(error).get("message") or error)), 400)
    return SystemFailure("stream_error", f"the stream failed: {said}", detail=response.excerpt)


def _require_plain_text(events: list[tuple[StreamEvent, Json]]) -> None:
    """Stop the run unless the events are pieces of text, all of one sort."""
    shaped = [(data, value) for (_, data), value in events if not isinstance(value, str)]
    if not shaped and len({name or b"message" for (name, _), _ in events}) <= 1:
        return
    data, value = shaped[len(shaped) // 2] if shaped else (events[0][0][1], None)
    texts = [key for key, item in mapping(value).items() if isinstance(item, str)]
    key = next(
        (key for key in texts if key not in ("event", "type", "id")), "delta" if shaped else '"@"'
    )
    raise RunAborted(
        "unread_stream",
        f"the service streams events such as {clip(redact(data.decode(errors='replace')), 100)}, "
        "and the spec doesn't say where their text is.",
        f"Under `http`, set `stream` to a JMESPath into each event, such as `stream: {key}`. "
        "`stream: false` takes the body as it is.",
    )
