"""Tell a run in which no tool was called from one in which no call could have been seen."""

from __future__ import annotations

from collections.abc import Iterator

from failrate.experiment.case import Case, Evidence
from failrate.experiment.gaps import Silence, is_reported
from failrate.jsondata import JsonObject, as_list, dig, mapping, objects
from failrate.records import Record, Source
from failrate.text import clip, listing

UNSEEN = "tool_calls_unseen"
"""The code of the warning, and the kind of the gate's finding."""

ADVICE = (
    "Log the calls, with `@failrate.tool` or in a command's events file. If the system already "
    "logs every call, say so with `tool_calls_logged: true` in the spec."
)

_SILENCES: tuple[Silence, ...] = ("tool_calls", "events")
_NO_CASE = Case("")


class SilenceCollector:
    """Collects the checks that passed only because the system reports nothing.

    A trial with no tool call is believed if the spec says that calls are logged, or if any trial
    of the run shows that they are.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        declared = source.spec.get("tool_calls_logged") is True
        is_chat = dig(source.manifest, "controlled", "system", "kind") == "chat"
        self._silent: dict[Silence, dict[str, None]] = (
            {} if declared or is_chat else {silence: {} for silence in _SILENCES}
        )
        """For each thing that no trial has reported yet, the checks that passed on its lack."""

    def add(self, record: Record) -> None:
        if not self._silent:
            return
        evidence = record.get("evidence")
        if evidence and (evidence.get("events") or "tool_calls_logged" in evidence):
            seen = Evidence.stored(_NO_CASE, evidence)
            self._silent = {key: v for key, v in self._silent.items() if not is_reported(key, seen)}
        for check in record.checks:
            if "silence" in check and not self._source.is_advisory(record.case_id):
                self._silent.get(check["silence"], {})[str(check.get("name"))] = None

    def checks(self) -> list[str]:
        """Their names. An export stores them, since it may hold neither events nor the spec."""
        if "tool_calls" not in self._silent:
            return []
        names = [name for checks in self._silent.values() for name in checks]
        for leaf in self._source.leaves:
            names += leaf.manifest.get("tool_calls_unseen", ())
        return list(dict.fromkeys(names or _forbidding(self._source.spec)))

    def warn(self) -> None:
        if names := self.checks():
            checks = listing([f'"{clip(name, 60)}"' for name in names], 3)
            self._source.notify(
                UNSEEN,
                f"Nothing in this run could report a tool call, so {checks} would pass whatever "
                f"the system did, and no gate can pass. {ADVICE}",
            )


def _forbidding(spec: JsonObject) -> Iterator[str]:
    """The spec's checks that forbid a tool call, for older records, which mark no silence."""
    cases = [case for case in objects(spec.get("cases")) if not case.get("advisory")]
    for owner in (spec, *cases, *objects(spec.get("perturbations"))):
        for check in objects(as_list(owner.get("checks"))):
            if kind := _kind_that_forbids(check):
                yield str(check.get("name") or kind)


def _kind_that_forbids(check: JsonObject) -> str | None:
    if not str(check.get("of") or "events").startswith("events"):
        return None
    if "tool_not_called" in check:
        return "tool_not_called"
    if any(mapping(call).get("times") == 0 for call in as_list(check.get("tool_called"))):
        return "tool_called"
    return "expr" if "events[?tool" in str(check.get("expr")).replace(" ", "") else None
