"""Compare each perturbation with the same cases run plain, on the trials where it applied."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from statistics import fmean

from failrate.analysis.counts import Counts
from failrate.analysis.shapes.release import RobustnessFigures
from failrate.events import tool_calls
from failrate.jsondata import JsonObject, mapping
from failrate.records import FAULTS, Record, Source
from failrate.stats.paired import Pair, PairedTest

_NOT_COMPARED: RobustnessFigures = {
    "plain_success": None,
    "perturbed_success": None,
    "drop": None,
    "drop_interval": None,
    "p_value": None,
    "robustness": None,
}


def perturbation_specs(source: Source) -> dict[str, JsonObject]:
    """The perturbations in the source's spec, by id."""
    listed = source.spec.get("perturbations") or ()
    return {entry["id"]: entry for entry in listed if "id" in mapping(entry)}


def faults_out_of_reach(specs: Mapping[str, JsonObject], plain: Record) -> list[str]:
    """The faults that wouldn't have fired in a plain trial, since it never made that call.

    A fault's trials count only if they got as far as its call. Set against plain trials that
    gave up earlier, it would seem to help, so those are left out of the comparison too.
    """
    events = plain.evidence.get("events") if specs else None
    if not isinstance(events, list):
        return []
    ran = (c for c in tool_calls(events) if not c.get("rejected") and not c.get("unconfirmed"))
    tools = [call["tool"] for call in ran]
    requests = mapping(plain.execution.get("usage")).get("requests", 0)

    def made(kind: str, fault: JsonObject) -> float:
        if kind == "model_fault":
            return float(requests)
        return tools.count(fault["tool"]) if "tool" in fault else len(tools)

    return [
        name
        for name, spec in specs.items()
        for kind in FAULTS
        if (fault := mapping(spec.get(kind))) and made(kind, fault) < fault.get("call", 1)
    ]


class _Tally(defaultdict[str, list[int]]):
    """Each case's passes and valid trials."""

    def __init__(self) -> None:
        super().__init__(lambda: [0, 0])

    def add(self, record: Record) -> None:
        count = self[record.case_id]
        count[0] += not record.failed
        count[1] += 1


class RobustnessCollector:
    """Counts each perturbation's trials by case, and sets aside those where it changed nothing."""

    def __init__(self, specs: Mapping[str, JsonObject]) -> None:
        self._faults = {name: spec for name, spec in specs.items() if spec.keys() & FAULTS}
        self._applied: dict[str, _Tally] = defaultdict(_Tally)
        self._out_of_reach: dict[str, _Tally] = defaultdict(_Tally)
        self._not_applied: Counter[str] = Counter()
        self._plain: dict[str, Counts] | None = None

    def add(self, record: Record) -> None:
        """Take a valid trial."""
        if perturbation := record.get("perturbation"):
            if perturbation.get("applied") is False:
                self._not_applied[perturbation["id"]] += 1
            else:
                self._applied[perturbation["id"]].add(record)
        elif self._faults:
            for name in faults_out_of_reach(self._faults, record):
                self._out_of_reach[name].add(record)

    def block(self, perturbation: str, counts: Mapping[str, Counts]) -> RobustnessFigures:
        pairs = self._pairs(perturbation, counts)
        return {
            "applied": sum(valid for _, valid in self._applied[perturbation].values()),
            "not_applied": self._not_applied[perturbation],
            "paired_cases": len(pairs),
            **(_compared(pairs) if pairs else _NOT_COMPARED),
        }

    def _pairs(self, perturbation: str, counts: Mapping[str, Counts]) -> list[Pair]:
        """The plain and the perturbed counts of each case that has both."""
        applied, pairs = self._applied[perturbation], []
        if self._plain is None:
            self._plain = {c.case_id: c for c in counts.values() if c.perturbation is None}
        for case_id, (passes, valid) in applied.items():
            if plain := self._plain.get(case_id):
                less_passes, less = self._out_of_reach[perturbation].get(plain.case_id, (0, 0))
                if plain.valid > less:
                    before = plain.passed - less_passes, plain.valid - less
                    pairs.append((before, (passes, valid)))
        return pairs


def _compared(pairs: list[Pair]) -> RobustnessFigures:
    test = PairedTest(pairs)
    plain, perturbed = (fmean(s / n for s, n in counts) for counts in zip(*pairs, strict=True))
    return {
        "plain_success": plain,
        "perturbed_success": perturbed,
        "drop": plain - perturbed,
        "drop_interval": [max(-1.0, test.drop.lower(0.025)), min(1.0, test.drop.upper(0.025))],
        "p_value": test.p_value,
        "robustness": min(1.0, perturbed / plain) if plain else None,
    }
