"""The `unchanged` and `only_changed` checks.

A place in the state is its keys joined by dots, as in `accounts.A.balance`, or a file's path. It
stands for everything beneath it, and `*` stands for any text.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, Self

from failrate.checks.builtin import PASSED, BuiltIn, in_words, one_or_more, tree_of, verdict_on
from failrate.checks.values import MISSING, contrast, shown
from failrate.errors import BadInput, MeasurementError
from failrate.experiment.case import Evidence, NotYet, Verdict
from failrate.experiment.changes import UNLISTED, differences, is_cut, members
from failrate.jsondata import Json, JsonObject, as_text, to_json
from failrate.kinds import Block, Key
from failrate.redaction import redact
from failrate.text import clip, listing

if TYPE_CHECKING:
    from failrate.blocks import Where

_SIDE = re.compile(r"(?:before|after)(?:\.|$)|\./")


@dataclass(kw_only=True, eq=False)
class _StateCheck(BuiltIn):
    def keys_read(self) -> set[str]:
        return {"before", "after"}

    def must_be_whole(self, wanted: Any, found: Evidence) -> Json:
        return None  # What a snapshot leaves out is hashed, so a change in it still shows.

    def find(self, tree: object, evidence: Evidence) -> Evidence:
        return evidence


@dataclass(kw_only=True, eq=False)
class Unchanged(_StateCheck):
    """The `unchanged` check. `wanted` holds `places` (by default, all the state) and `except`."""

    kind = "unchanged"
    needs_value = False

    class Keys(Block):
        unchanged: Any = Key(
            None,
            description="What must not change: `true` for all the state, places in it, or "
            "`{except: places}`.",
        )

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        given = to_json(value)
        if given is False:
            raise BadInput("`unchanged: false` tests nothing.", "Use `only_changed`, or an `expr`.")
        places, but = None if given is True else given, None
        if isinstance(given, dict):
            if unknown := sorted(given.keys() - {"except"}):
                remedy = (
                    "Write `unchanged: true`, `unchanged: PLACE` or `unchanged: {except: PLACE}`."
                )
                raise BadInput(f"unknown key `{unknown[0]}` in `{where.name}`.", remedy)
            places, but = None, given.get("except")
        if "of" in fields and places is not None:
            raise BadInput("`unchanged` names a place, and so does `of`.", "Keep one of the two.")
        wanted = {"places": fields.pop("of", places), "except": but}
        wanted = {name: item for name, item in wanted.items() if item is not None}
        return cls.create(wanted, where, fields, cls.kind, in_words(wanted.get("places") or wanted))

    def compile(self, wanted: JsonObject) -> dict[str, list[str]]:
        return {key: _places(value) for key, value in wanted.items()}

    async def decide(self, wanted: dict[str, list[str]], found: Evidence) -> Verdict:
        changes = _changes(found)
        if "places" in wanted:
            changes = [hit for place in wanted["places"] for hit in _at(place, changes, found)]
        free = wanted.get("except", ())
        changes = [entry for entry in changes if not any(_within(entry, place) for place in free)]
        return Verdict(False, _describe(changes)) if changes else PASSED


@dataclass(kw_only=True, eq=False)
class OnlyChanged(_StateCheck):
    """The `only_changed` check: each of these places changed, and nothing else did."""

    kind = "only_changed"

    class Keys(Block):
        only_changed: Any = Key(None, description="Places that must change, while no other does.")

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        if "of" in fields:
            raise BadInput("`of` doesn't apply to `only_changed`.", "Write each place in full.")
        return super().build(value, where, **fields)

    def compile(self, wanted: Json) -> list[str]:
        return _places(wanted)

    async def decide(self, wanted: list[str], found: Evidence) -> Verdict:
        changes = _changes(found)
        idle = [place for place in wanted if not any(_within(entry, place) for entry in changes)]
        stray = [entry for entry in changes if not any(_within(entry, place) for place in wanted)]
        problems = [f"{listing(idle)} didn't change"] if idle else []
        if stray:
            problems.append(f"{'instead' if idle else 'also'} {_describe(stray)}")
        return verdict_on(problems) if stray or not idle else NotYet(False, problems[0])


def _places(wanted: Json) -> list[str]:
    places = one_or_more(wanted, "the place in the state")
    if any(isinstance(place, (dict, list, bool)) for place in places):
        raise BadInput(f"{shown(wanted)} isn't a place.", "Write it as accounts.A or notes.txt.")
    return [as_text(place).strip() for place in places]


def _changes(evidence: Evidence) -> list[JsonObject]:
    """The changes between the snapshots.

    The environment's own list, where there is one: it sees past the limits of a snapshot.
    """
    if isinstance(evidence.changes, list):
        return evidence.changes
    return list(differences(evidence.before, evidence.after))


def _variants(place: str) -> Iterator[str]:
    """The ways to read a place: `after.balance` means `balance`, and `"a.txt"` means `a.txt`."""
    yield (place := place.replace('"', "").rstrip("/"))
    if side := _SIDE.match(place):
        yield place[side.end() :]


def _step(place: str, key: str) -> Iterator[str]:
    """What is left of a place once `key` has matched its start. Keys may hold dots too."""
    for end in [*(dot.start() for dot in re.finditer(r"\.", place)), len(place)]:
        head = place[:end].replace("[", "[[]").replace("?", "[?]")
        # `**/` also stands for no folder at all.
        heads = (head, head.replace("**/", ""))
        if any(fnmatchcase(key, item + below) for item in heads for below in ("", "/*")):
            yield place[end + 1 :]


def _remainders(entry: JsonObject, place: str) -> set[str]:
    left = set(_variants(place))
    for key in entry["path"]:
        left = {rest for place in left for rest in (_step(place, key) if place else [""])}
    return left


def _within(entry: JsonObject, place: str) -> bool:
    return "" in _remainders(entry, place)


def _touches(entry: JsonObject, place: str) -> bool:
    """Whether the change is within the place, or replaced something that held it."""
    return any(
        not rest
        or entry["change"] == UNLISTED
        or _exists(entry.get("before"), rest)
        or _exists(entry.get("after"), rest)
        for rest in _remainders(entry, place)
    )


def _exists(state: Json, place: str) -> bool:
    if not place or is_cut(state):
        return True
    named = members(state) or {}
    return place in named or any(
        _exists(item, rest) for key, item in named.items() for rest in _step(place, key)
    )


def _at(place: str, changes: list[JsonObject], evidence: Evidence) -> list[JsonObject]:
    """The changes at a place, which may also be a JMESPath into the snapshots."""
    states = (evidence.before, evidence.after)
    is_query = re.search(r"[\[(|{]", place)
    if not is_query and any(_exists(s, name) for s in states for name in _variants(place)):
        return [entry for entry in changes if _touches(entry, place)]
    old, new = (_search(place, state) for state in states)
    if all(value is MISSING or (value == [] and "[?" in place) for value in (old, new)):
        raise MeasurementError(
            f"`{place}` is in the state neither before nor after the trial. "
            f"The state holds: {listing(list(members(evidence.before) or ['nothing']), 8)}."
        )
    old, new = (None if value is MISSING else value for value in (old, new))
    return list(differences(old, new, (place,)))


def _search(place: str, state: Json) -> Json:
    from failrate.checks.query import WrongShape, search

    if isinstance(state, dict) and place in state:
        return state[place]
    scope = {"before": state, "after": state, **state} if isinstance(state, dict) else state
    try:
        return search(tree_of(place, {}), scope)
    except (BadInput, WrongShape):
        return MISSING


def _describe(changes: Sequence[JsonObject]) -> str:
    return listing([_sentence(entry) for entry in changes[:3]] + [""] * (len(changes) - 3), 3)


def _sentence(entry: JsonObject) -> str:
    place = clip(redact(".".join(entry["path"])), 80) or "the state"
    if entry["change"] == "modified":
        old, new = contrast(entry["before"], entry["after"], 50)
        return f"{place} changed" + (f" from {old} to {new}" if old != new else "")
    if entry["change"] == UNLISTED:
        return f"{place} had more changes than can be listed"
    return f"{place} was {entry['change']}"
