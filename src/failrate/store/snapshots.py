"""Keep a large starting state once, in the run folder's snapshots/, and not in every record.

In such a record's line, `before` holds only a mark that names the file, and `after` holds the
entries that differ and the same mark. `evidence.snapshot` says how to make them whole again.
"""

from __future__ import annotations

import functools
import hashlib
import re
from pathlib import Path

from failrate.jsondata import TRUNCATED, JsonObject, dump_json, load_json, objects
from failrate.store.writing import unwritable, write_atomically

FOLDER = "snapshots"
LARGE = 64_000
"""Characters in a snapshot of files, above which it is kept apart."""

_NAME = re.compile(FOLDER + r"/[0-9a-f]{32}\.json")
_MARK = f"{TRUNCATED}: the rest is in the run folder]"


def set_apart(record: JsonObject, run: Path) -> JsonObject:
    """The record as its line holds it. A large `before` is written to its own file first."""
    evidence = record.get("evidence") or {}
    before = evidence.get("before")
    if type(before) is not dict or not all(type(text) is str for text in before.values()):
        return record
    after = evidence.get("after")
    if sum(map(len, (*before, *before.values()))) <= LARGE:
        return record
    name = _write(dump_json(before), run)
    short: JsonObject = {"before": {_MARK: name}, "snapshot": {"file": name}}
    if type(after) is dict:
        changed = {
            key: text for key, text in after.items() if text is None or before.get(key) != text
        }
        short["after"] = {**changed, _MARK: name}
        short["snapshot"]["removed"] = [key for key in before if key not in after]
        short["snapshot"]["added"] = {key: at for at, key in enumerate(after) if key not in before}
    return {**record, "evidence": {**evidence, **short}}


def _write(data: bytes, run: Path) -> str:
    name = _name_of(data)
    path = run / name
    try:
        if not path.is_file() or path.stat().st_size != len(data):
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, data)
    except OSError as error:
        raise unwritable(path, error) from None
    return name


def _name_of(data: bytes) -> str:
    return f"{FOLDER}/{hashlib.sha256(data).hexdigest()[:32]}.json"


class Snapshots:
    """Makes the records of one file whole again, as they are read."""

    def __init__(self, run: Path) -> None:
        self._load = functools.lru_cache(maxsize=32)(functools.partial(_load, run))

    def restore(self, evidence: JsonObject) -> None:
        """If the file is missing or damaged, the evidence has a gap in its state."""
        how, stored = evidence["snapshot"], evidence.get("before")
        if not isinstance(how, dict) or not isinstance(stored, dict) or _MARK not in stored:
            return
        name = str(stored[_MARK])
        if (before := self._load(name)) is None:
            gap = {"part": "state", "reason": f"{name} is missing from the run folder, or damaged"}
            gaps = objects(evidence.get("gaps"))
            evidence["gaps"] = [*gaps, *[gap] * (gap not in gaps)]
            return
        del evidence["snapshot"]
        evidence["before"] = dict(before)
        if isinstance(changed := evidence.get("after"), dict) and changed.pop(_MARK, None):
            removed = set(how.get("removed", ()))
            keys = [key for key in before if key not in removed]
            for key, at in how.get("added", {}).items():
                keys.insert(at, key)
            evidence["after"] = {key: changed.get(key, before.get(key)) for key in keys}


def _load(run: Path, name: str) -> JsonObject | None:
    try:
        data = (run / name).read_bytes() if _NAME.fullmatch(name) else b""
    except OSError:
        return None
    return load_json(data) if _name_of(data) == name else None
