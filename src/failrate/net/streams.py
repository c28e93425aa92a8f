"""Split a streamed body into its events: server-sent events, or JSON lines."""

from __future__ import annotations

import re

from failrate.jsondata import Json, load_json

STREAM_TYPE = re.compile(r"event-stream|[/+-](ndjson|jsonl|json-?lines|stream\+json)\b", re.I)
"""The content types of streams."""

DONE = b"[DONE]"
"""The data of the event with which many servers end a stream."""

StreamEvent = tuple[bytes, bytes]
"""An event's name, which may be empty, and its data."""


def server_sent_events(body: bytes) -> list[StreamEvent]:
    """The events that have data, including a last one that lacks its closing blank line."""
    if b"\r" in body:
        body = body.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    events = []
    for block in body.removeprefix(b"\xef\xbb\xbf").split(b"\n\n"):
        if block[:6] == b"data: " and b"\n" not in block:
            events.append((b"", block[6:]))
            continue
        name, data = b"", []
        for line in block.split(b"\n"):
            field, _, value = line.partition(b":")
            if field == b"data":
                data.append(value.removeprefix(b" "))
            elif field in (b"event", b"error"):
                # llama.cpp sends an error in a field of that name.
                name = value.strip() if field == b"event" else field
                data += [value] if field == b"error" else []
        if data or name:
            events.append((name, b"\n".join(data)))
        elif block.lstrip().startswith(b"{"):  # Gemini sends an error as bare JSON.
            events.append((b"", block))
    return events


def json_lines(body: bytes) -> list[StreamEvent]:
    return [(b"", line) for line in body.split(b"\n") if line.strip()]


def parse_all(pieces: list[bytes]) -> tuple[list[Json], list[int]]:
    """The pieces that are JSON, parsed, and the positions of those that aren't."""
    try:  # One call for the whole stream is several times faster than one for each piece.
        values = load_json(b"[%b]" % b",".join(pieces))
        if len(values) == len(pieces):
            return values, []
    except ValueError:
        pass
    values, bad = [], []
    for position, piece in enumerate(pieces):
        try:
            values.append(load_json(piece, lenient=True, limit_depth=True))
        except ValueError:
            bad.append(position)
    return values, bad
