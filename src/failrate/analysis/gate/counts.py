"""The counts that a gate reads from one source, now and as they stood at each earlier look."""

from __future__ import annotations

import copy
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from failrate.amounts import Amounts
from failrate.analysis.completeness import stopped_early
from failrate.analysis.counts import Counts, count_trials
from failrate.analysis.gate.outcomes import Outcomes
from failrate.analysis.release.robustness import faults_out_of_reach, perturbation_specs
from failrate.analysis.repeats import independent_counts
from failrate.analysis.run_warnings import RunWarnings
from failrate.analysis.shapes.gate import FirstFailure, ViolationJson
from failrate.jsondata import JsonObject, mapping
from failrate.records import Notice, Record, Source, high_undecided, is_waived
from failrate.stats.gate import ALPHA
from failrate.stats.scores import Count
from failrate.stats.stopping import FAILED, PASSED, counted
from failrate.store.variants import shared_variant

Table = Mapping[str, Count]
"""Passes and valid trials, by condition id. Conditions with no valid trial are left out."""


@dataclass
class Undecided:
    """The first trial in which a constraint gave no verdict, why, and how many such there are."""

    trial_id: int | None
    reason: str | None
    trials: int = 0


class GateCounts:
    """Everything that a gate needs from one source, read in one pass.

    A run that was extended has several *looks*: its trials up to each target that it had.
    With `extended`, each source that was pooled into this one is a further look.
    """

    def __init__(
        self, source: Source, *, extended: bool = False, flags: Sequence[str] = ()
    ) -> None:
        self.source = source
        self.alpha = ALPHA
        """The false-alarm budget of a gate on it. A run's variants share the 5%."""
        self.flags = list(flags)
        """The flags that a command needs to read the source in the same way."""
        self.violations: dict[tuple[str, str], ViolationJson] = {}
        self.undecided: dict[str, Undecided] = {}
        """The constraints of high severity that gave no verdict in a deciding trial, by name."""
        self.waived = 0
        """Trials in which one gave none because the run itself was stopped."""
        self.first_failure: dict[str, FirstFailure] = {}
        self.amounts = Amounts()
        self.mean_limits: JsonObject = {}
        """The limits on means that were given as flags, under the keys of a `gate` block."""
        self.labels: JsonObject = mapping(source.manifest.get("controlled", {}).get("labels"))
        self.sequence: dict[int, bool | None] = {}
        """Whether each repeat failed, kept only for a run that was allowed to stop early."""

        self.may_stop_early = bool(source.last_launch.get("early_stop"))
        self.stopped_early = stopped_early(source)
        self.outcomes = Outcomes.of(source)
        """Each repeat's outcome, kept only for a run that stops by checkpoints."""
        self._keep_sequence = self.may_stop_early and len(source.planned) == 1
        self._earlier = {plan.id: plan.earlier for plan in source.planned if plan.earlier}
        looks = 1 + max(map(len, self._earlier.values()), default=0)
        self._added = [_Tally() for _ in range(looks)]
        self._set_aside: list[dict[str, _Tally]] = [defaultdict(_Tally) for _ in range(looks)]
        self._perturbations = perturbation_specs(source)
        self._reached: dict[str, int] = {}
        self._ended = [""] * looks

        self._warnings = RunWarnings(source)
        self.recorded = count_trials(source, [self, self.amounts, *self._warnings.collectors])
        if self.outcomes and source.last_launch.get("ended") != "complete":
            for plan in source.planned:
                self.recorded[plan.id].planned = self.outcomes.reached(plan.id)
        elif self.stopped_early:
            for counts in self.recorded.values():
                counts.planned = self._reached.get(counts.id, 1)
        self.counts = independent_counts(source, self.recorded)
        if extended and len(source.parts) > 1 and not source.parts[0].manifest.get("shard"):
            self._one_look_per_part()

    def add(self, record: Record) -> None:
        condition, failed, repeat = record["condition_id"], record.failed, record.repeat or 0
        if not self.labels:
            self.labels = record.get("system_metadata") or {}
        if self.stopped_early:
            self._reached[condition] = max(self._reached.get(condition, 0), repeat + 1)
        if self._keep_sequence and self.sequence.get(repeat) is None:
            self.sequence[repeat] = failed
        if self.outcomes:
            self.outcomes.add(condition, repeat, failed)
        if failed is not False:
            self._note_violations(record)
        if failed is None:
            return
        if failed and condition not in self.first_failure:
            self.first_failure[condition] = {"trial_id": record.trial_id, "reason": record.reason}
        look = bisect_right(self._earlier.get(condition, ()), repeat)
        self._added[look].add(condition, failed)
        perturbation = record.get("perturbation")
        if perturbation and perturbation.get("applied") is False:
            self._put_aside(perturbation["id"], look, record)
        elif self._perturbations and not perturbation:
            for name in faults_out_of_reach(self._perturbations, record):
                self._put_aside(name, look, record)
        self._ended[look] = max(self._ended[look], str(record.execution.get("started_at") or ""))

    @cached_property
    def notices(self) -> list[Notice]:
        """The run's own warnings, bar the one on unmeasured cases: a gate names those itself."""
        found = self._warnings.notices(list(self.recorded.values()))
        return [notice for notice in found if notice.code != "unmeasured_cases"]

    @cached_property
    def slots(self) -> dict[str, bytes]:
        """A byte for each slot of each condition, as in `Outcomes`. It reads the source again."""
        slots = {key: bytearray(counts.slots) for key, counts in self.recorded.items()}
        for record in self.source.read():
            found, repeat = slots[record.condition_id], record.repeat
            if record.valid and repeat is not None and 0 <= repeat < len(found):
                found[repeat] = FAILED if record.failed else PASSED
        return {key: bytes(found) for key, found in slots.items()}

    @property
    def looks(self) -> int:
        return len(self._added)

    @property
    def paths(self) -> list[str]:
        """The paths that a command needs to open this source again."""
        return list(dict.fromkeys(leaf.path for leaf in self.source.leaves))

    @property
    def is_own_run(self) -> bool:
        """Whether failrate ran it, so that its manifest is whole."""
        return self.source.format == "failrate" and "spec" in self.source.manifest

    def table(
        self, look: int | None = None, *, under: str | None = None, only: Sequence[str] = ()
    ) -> Table:
        """The counts up to the end of a look, or of the whole run.

        `under` a perturbation, it leaves out the trials where that didn't apply, and the plain
        ones where it wouldn't have. `only` names the conditions that are wanted.
        """
        end = self.looks if look is None else look + 1
        added = self._added[:end]
        aside = [each[under] for each in self._set_aside[:end] if under and under in each]
        counts = {}
        for key in only or dict.fromkeys(key for tally in added for key in tally.valid):
            valid = sum(t.valid[key] for t in added) - sum(t.valid[key] for t in aside)
            passed = sum(t.passed[key] for t in added) - sum(t.passed[key] for t in aside)
            if valid:
                counts[key] = Counts(key, key, valid=valid, failed=valid - passed)
        independent = independent_counts(self.source, counts)
        return {key: (item.passed, item.valid) for key, item in independent.items()}

    def up_to(self, rounds: int | None) -> GateCounts:
        """The counts of each condition's first repeats, or all. It needs `outcomes`."""
        assert self.outcomes is not None
        view, seen = copy.copy(self), {}
        view._added = [_Tally() for _ in self._added]
        view._set_aside = [defaultdict(_Tally) for _ in self._added]
        view.recorded = {}
        for key, sizes in self.outcomes.sizes.items():
            seen[key] = slots = self.outcomes[key][:rounds]
            for tally, start, end in zip(view._added, (0, *sizes), sizes, strict=False):
                tally.passed[key], tally.valid[key] = counted(slots[start:end])
            passed, valid = counted(slots)
            view.recorded[key] = replace(
                self.recorded[key], planned=len(slots), valid=valid, failed=valid - passed
            )
        for name, key, repeat in self.outcomes.aside():
            passed, valid = counted(seen.get(key, b"")[repeat : repeat + 1])
            if valid:
                look = bisect_right(self._earlier.get(key, ()), repeat)
                view._set_aside[look][name].add(key, not passed)
        view.counts = view.recorded
        return view

    def look_when(self, other: GateCounts, look: int) -> int:
        """The last look of this run that was over by the end of the other run's `look`."""
        if self.took_turns_with(other):  # They were extended together.
            return min(look, self.looks - 1)
        moment = max(other._ended[: look + 1])
        over = [i for i, ended in enumerate(self._ended) if not moment or ended <= moment]
        return max(over, default=0)

    def took_turns_with(self, other: GateCounts | None) -> bool:
        """Whether the two are variants of one run."""
        return other is not None and shared_variant([self.source, other.source]) is not None

    def has_notice(self, code: str) -> bool:
        return any(notice.code == code for notice in self.source.notices)

    def is_advisory(self, case_id: str) -> bool:
        return self.source.is_advisory(case_id)

    def deciding(self) -> list[Counts]:
        """The conditions whose trials may decide a gate."""
        return [item for item in self.counts.values() if not self.is_advisory(item.case_id)]

    def _put_aside(self, perturbation: str, look: int, record: Record) -> None:
        self._set_aside[look][perturbation].add(record.condition_id, bool(record.failed))
        if self.outcomes:
            self.outcomes.set_aside(perturbation, record.condition_id, record.repeat or 0)

    def _note_violations(self, record: Record) -> None:
        for check in record.high_violations:
            name = str(check.get("name") or "constraint")
            found: ViolationJson = {
                "condition_id": record.condition_id,
                "case_id": record.case_id,
                "check": name,
                "reason": check.get("reason"),
                "trial_id": record.trial_id,
                "trials": 0,
            }
            self.violations.setdefault((record.condition_id, name), found)["trials"] += 1
        undecided = [] if self.is_advisory(record.case_id) else high_undecided(record)
        self.waived += any(map(is_waived, undecided))
        for check in undecided:
            if not is_waived(check):
                first = Undecided(record.trial_id, check.get("reason"))
                self.undecided.setdefault(str(check.get("name") or "constraint"), first).trials += 1

    def _one_look_per_part(self) -> None:
        parts = [GateCounts(part) for part in self.source.parts]
        self._added = [tally for part in parts for tally in part._added]
        self._set_aside = [tallies for part in parts for tallies in part._set_aside]
        self._ended = [ended for part in parts for ended in part._ended]


class _Tally:
    def __init__(self) -> None:
        self.passed: Counter[str] = Counter()
        self.valid: Counter[str] = Counter()

    def add(self, condition: str, failed: bool) -> None:
        self.valid[condition] += 1
        self.passed[condition] += not failed
