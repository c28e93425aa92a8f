"""The members of an Inspect `.eval` archive, in the shapes of its JSON log."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from failrate.errors import BadInput
from failrate.files.json_text import parse_json
from failrate.files.tables.archive import Archive
from failrate.jsondata import Json, JsonObject, mapping

# A log that is still being written, or whose process was killed, has only the second.
_HEADERS = ("header.json", "_journal/start.json")
_SAMPLE = re.compile(r"samples/.*_epoch_\d+(\.json|/sample\.json)", re.DOTALL)
_CHUNK = re.compile(r"(samples/.*_epoch_\d+)/(messages|attachments)/(\d{1,12})\.json", re.DOTALL)


def is_log(archive: Archive) -> bool:
    return any(name in archive.members for name in _HEADERS)


def header_of(archive: Archive) -> JsonObject:
    name = next(name for name in _HEADERS if name in archive.members)
    return {"status": "started", **mapping(_member(archive, name))}


def samples_of(archive: Archive) -> Iterator[Json]:
    """One sample at a time. A very large one is stored in chunks, which are put together."""
    chunks: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
    for found in filter(None, map(_CHUNK.fullmatch, archive.members)):
        chunks[found[1], found[2]].append((int(found[3]), found[0]))

    def sequence(folder: str, kind: str) -> list[Json]:
        parts = (_member(archive, name) for _, name in sorted(chunks[folder, kind]))
        return [item for part in parts if isinstance(part, list) for item in part]

    for name in filter(_SAMPLE.fullmatch, archive.members):
        sample = _member(archive, name)
        folder = name.removesuffix("/sample.json")
        if folder != name and isinstance(sample, dict):
            sample["messages"] = _referred(sequence(folder, "messages"), sample.get("message_refs"))
            attachments = enumerate(sequence(folder, "attachments"))
            sample["attachments"] = {str(index): content for index, content in attachments}
        yield sample


def _referred(pool: list[Json], ranges: Json) -> list[Json]:
    """The final conversation, out of all the messages that any step of the sample saw."""
    try:
        return [message for start, end in ranges[: len(pool)] for message in pool[start:end]]
    except (TypeError, ValueError, KeyError):
        return pool


def _member(archive: Archive, name: str) -> Json:
    data = archive.read(name)
    try:
        return parse_json(data)
    except BadInput as error:
        raise BadInput(f"in {name}, {error.cause}", error.remedy, file=archive.path) from None
