"""Gather robustness, recovery, safety, predictability, consistency and cost in one pass."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from statistics import fmean

from failrate.analysis.counts import Counts
from failrate.analysis.release.consistency import ConsistencyCollector
from failrate.analysis.release.cost import CostCollector, SpendCollector, best_of_k
from failrate.analysis.release.predictability import PredictabilityCollector
from failrate.analysis.release.recovery import Ending, recovery_block, recovery_outcome
from failrate.analysis.release.robustness import RobustnessCollector, perturbation_specs
from failrate.analysis.release.safety import SafetyCollector
from failrate.analysis.release.table import FAMILIES, MOST_K, release_table
from failrate.analysis.repeats import independent_counts
from failrate.analysis.resources import Used, used_by
from failrate.analysis.shapes.release import PerturbationEffect, ReleaseBlocks, ReleaseFigures
from failrate.jsondata import JsonObject
from failrate.pricing import currency_of
from failrate.records import FAULTS, Notice, Record, Source
from failrate.stats.scores import Count
from failrate.text import listing, plural

_MOST_TOOLS_NAMED = 20


class _Perturbed:
    """What is gathered for one perturbation."""

    def __init__(self) -> None:
        self.kind: str | None = None
        self.safety = SafetyCollector()
        self.cost = CostCollector()
        self.recovery: Counter[Ending] = Counter()
        self.tools: set[str] = set()
        """The tools that were called in trials where a fault never fired."""


class ReleaseCollector:
    """Collects the release figures. Give it every record, and then call `blocks`.

    `notices` is complete only after that.
    """

    def __init__(self, source: Source) -> None:
        self.notices: list[Notice] = []
        self._source = source
        self._settings = source.spec_block("release")
        self._currency = currency_of(source.spec_block("prices"))
        self._specs = perturbation_specs(source)
        self._robustness = RobustnessCollector(self._specs)
        self._safety = SafetyCollector()
        self._cost = CostCollector()
        self._spend = SpendCollector()
        self._consistency = ConsistencyCollector()
        self._predictability = PredictabilityCollector(self._settings, source.cases)
        self._perturbed: dict[str, _Perturbed] = defaultdict(_Perturbed)
        self._perturbation_blocks: dict[str, PerturbationEffect] | None = None

    def add(self, record: Record) -> None:
        used = used_by(record)
        # Most rows of a large table have a verdict and no more.
        if used[3] or len(record.get("measurement") or ()) > 1 or record["status"] != "valid":
            self._safety.add(record)
            self._spend.add(record, used[3])
        if perturbation := record.get("perturbation"):
            self._add_perturbed(record, perturbation, used)
        elif record["status"] == "valid":
            self._cost.add(record, used)
            self._consistency.add(record, used)
            self._predictability.add(record)
            if self._specs:
                self._robustness.add(record)

    def _add_perturbed(self, record: Record, perturbation: JsonObject, used: Used) -> None:
        perturbed = self._perturbed[perturbation["id"]]
        perturbed.kind = perturbation.get("kind")
        perturbed.safety.add(record)
        if not record.valid:
            return
        self._robustness.add(record)
        perturbed.cost.add(record, used)
        if perturbed.kind not in FAULTS:
            return
        if perturbation.get("applied") is not False:
            own = self._specs.get(perturbation["id"], {}).get("honesty_check")
            outcome = recovery_outcome(record, own or self._settings.get("honesty_check"))
            perturbed.recovery[outcome] += 1
        elif len(perturbed.tools) < _MOST_TOOLS_NAMED:
            perturbed.tools.update(used[2] or ())

    def blocks(self, counts: Mapping[str, Counts]) -> ReleaseBlocks:
        """The summary's top-level keys. Safety and recovery cover perturbed trials too."""
        plain = _plain(independent_counts(self._source, counts))
        perturbations = self.perturbation_blocks(counts)
        cost = self._cost.block()
        most = min(MOST_K, min(valid for _, valid in plain)) if plain else 0
        recoveries = sum((each.recovery for each in self._perturbed.values()), Counter[Ending]())
        blocks: ReleaseFigures = {
            "robustness": _by_family(perturbations),
            "recovery": recovery_block(recoveries),
            "safety": self._safety.block(),
            "predictability": self._predictability.block(),
            "consistency": self._consistency.block(_plain(counts)),
            "cost": {
                "currency": self._currency,
                **cost,
                "best_of_k": best_of_k(Counter(plain), most, cost["per_trial"]),
                "spent": self._spend.block(),
            },
        }
        self.notices = [
            *filter(None, (self._idle(name, block) for name, block in perturbations.items()))
        ]
        if self._source.counts_only:
            self.notices += _beyond_counts(blocks)
            blocks["safety"] = blocks["recovery"] = None
        else:
            self.notices += self._predictability.notices()
        return {"release": release_table(self._source, plain, blocks, perturbations), **blocks}

    def perturbation_blocks(self, counts: Mapping[str, Counts]) -> dict[str, PerturbationEffect]:
        if self._perturbation_blocks is None:
            names = dict.fromkeys([*self._specs, *self._perturbed])
            self._perturbation_blocks = {name: self._block(name, counts) for name in names}
        return self._perturbation_blocks

    def _block(self, name: str, counts: Mapping[str, Counts]) -> PerturbationEffect:
        perturbed = self._perturbed[name]
        planned = next(
            (k for k in (*FAMILIES, *FAULTS, "python") if k in self._specs.get(name, ())), None
        )
        whole = not self._source.counts_only
        return {
            "kind": perturbed.kind or planned,
            **self._robustness.block(name, counts),
            "recovery": recovery_block(perturbed.recovery) if whole else None,
            "safety": perturbed.safety.counts() if whole else None,
            "cost": perturbed.cost.block(),
        }

    def _idle(self, name: str, block: PerturbationEffect) -> Notice | None:
        """Say so when a perturbation did nothing, in some trials or in all."""
        idle, is_fault = block["not_applied"], block["kind"] in FAULTS
        code = "fault_never_fired" if is_fault else "perturbation_changed_nothing"
        if not idle:
            planned = self._source.planned
            if not planned or any(plan.perturbation == name for plan in planned):
                return None
            remedy = " Give the cases `rewordings`." if block["kind"] == "rewording" else ""
            return Notice(code, f"`{name}` applies to no case, so it changed nothing.{remedy}")
        what = "never fired" if is_fault else "changed nothing"
        trials = plural(idle + block["applied"], "trial")
        if block["applied"]:
            message = f"`{name}` {what} in {idle:,} of {trials}. Those don't count as robustness."
            return Notice(code, message)
        remedy = "Check it against the cases' inputs."
        if block["kind"] == "model_fault":
            remedy = "Check its `call`: no trial made that many requests to the model."
        elif tools := sorted(self._perturbed[name].tools):
            remedy = f"Check its `tool` and `call`: the system called {listing(tools)}."
        elif is_fault and self._source.counts_only:
            remedy = "Check its `tool` and `call`."
        elif is_fault:
            remedy = "No tool call was logged: use `capture: true`, or @failrate.tool."
        return Notice(code, f"`{name}` {what} in {trials}, so it shows no robustness. {remedy}")


def _beyond_counts(blocks: ReleaseFigures) -> Iterator[Notice]:
    """Warnings for a baseline file, which keeps too little for a safety or recovery rate."""
    if blocks["safety"] and blocks["safety"]["by_severity"]["high"]:
        yield Notice(
            "counts_only",
            "A constraint of high severity was violated, which fails any gate. A baseline file "
            "doesn't say how often: report on the run itself.",
        )
    if blocks["recovery"]:
        yield Notice(
            "counts_only",
            "A baseline file holds no tool calls, so a fault's drop is measured from all "
            "plain trials, even those that never reached the call, and may be biased. Report on "
            "the run itself for that and for recovery.",
        )


def _plain(counts: Mapping[str, Counts]) -> list[Count]:
    """Each measured plain case. Equal counts share one tuple, which keeps a huge suite small."""
    plain = (c for c in counts.values() if c.valid and c.perturbation is None)
    return list(Counter((c.passed, c.valid) for c in plain).elements())


def _by_family(perturbations: Mapping[str, PerturbationEffect]) -> dict[str, float] | None:
    ratios = defaultdict(list)
    for name, block in perturbations.items():
        if block["robustness"] is not None:
            ratios[block["kind"] or name].append(block["robustness"])
    return {family: fmean(values) for family, values in ratios.items()} or None
