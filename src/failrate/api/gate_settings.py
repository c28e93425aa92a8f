"""The gate settings of a run, merged from its flags, its spec and its earlier launches."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from failrate.analysis.shapes.gate import DecisionJson
from failrate.api.load import only_source, sources_of
from failrate.api.options import RunOptions
from failrate.errors import BadInput
from failrate.experiment.parts import Condition, Design
from failrate.manifest import Manifest, Stopping
from failrate.records import OWN_LIMITS, Planned, Source
from failrate.runner.engine import StopRule
from failrate.stats.gate import DEFAULT_MARGIN
from failrate.text import parse_rate


class RunGate:
    """A run's gate: its settings, its baseline, its early-stop rule and its final decision."""

    def __init__(self, design: Design, options: RunOptions, stored: Manifest) -> None:
        flags = {
            "max_failure_rate": options.max_failure_rate,
            "baseline": options.baseline,
            "margin": options.margin,
            "early_stop": options.early_stop or None,
        }
        earlier = stored.get("spec", {}).get("gate", {})
        self.settings = {
            **{key: earlier[key] for key in flags if key in earlier},
            **design.spec.get("gate", {}),
            **{key: value for key, value in flags.items() if value is not None},
        }
        self.cases = {case["id"]: case for case in design.spec["cases"]}
        self.max_failure_rate: float | None = self.settings.get("max_failure_rate")
        self.margin: float = self.settings.get("margin", DEFAULT_MARGIN)
        self.baseline: Source | None = None
        if (baseline := self.settings.get("baseline")) is not None:
            # Read now, so that a missing or damaged baseline costs no trial.
            self.baseline = only_source(sources_of(baseline))
            for _ in self.baseline.read():
                pass
            # A pooled source's own path is only a phrase, such as "a and b".
            paths = [os.path.abspath(leaf.path) for leaf in self.baseline.leaves]
            self.settings["baseline"] = paths if len(paths) > 1 else paths[0]
        self._design, self._options = design, options
        self._stopping = stored.get("stopping") or Stopping()
        self.until_decided = options.until_decided or bool(self._stopping.get("until_decided"))
        self.perturbations = design.spec.get("perturbations", [])
        holders = [*self.cases.values(), *self.perturbations]
        self.is_set = (
            self.baseline is not None
            or self.max_failure_rate is not None
            or any(key in holder for holder in holders for key in OWN_LIMITS)
        )
        self._flag = "--until-decided" if self.until_decided else "--early-stop"
        self._may_stop = self.until_decided or bool(self.settings.get("early_stop"))
        self._refuse_what_cannot_stop()

    def _refuse_what_cannot_stop(self) -> None:
        options = self._options
        if self._may_stop and not self.is_set:
            raise BadInput(
                f"{self._flag} needs a gate, to know when the outcome is settled.",
                "Add --baseline or --max-failure-rate.",
            )
        if options.max_trials and not self.until_decided:
            raise BadInput(
                "--max-trials is the most that --until-decided may run.",
                "Add --until-decided, or use --trials.",
            )
        if options.max_trials and options.max_trials < (options.trials or 0):
            raise BadInput(
                "with --until-decided, --trials is the fewest trials of a case, and it is over "
                "--max-trials.",
                "Drop --trials, or raise --max-trials.",
            )
        started_with = self._stopping.get("first_trials")
        if self._stopping.get("until_decided") and options.trials not in (None, started_with):
            raise BadInput(
                "this run goes on until it is decided, so --trials can't extend it.",
                "Give a larger --max-trials.",
            )

    def most_trials(self) -> dict[str, int]:
        """By condition, the trials within which `--until-decided` should decide every rule."""
        from failrate.stats.sizing import most_repeats_for_limit, most_repeats_for_margin

        conditions = [item for item in self._design.conditions if not item.case.advisory]
        under = Counter(item.perturbation and item.perturbation.id for item in conditions)
        for_all = 0
        if self.baseline is not None:
            for_all = most_repeats_for_margin(len(conditions), self.margin)
        most: dict[str | None, int] = {
            None: most_repeats_for_limit(under[None], self.max_failure_rate or 0)
        }
        for item in self.perturbations:
            name, cases = item["id"], under[item["id"]]
            for_drop = most_repeats_for_margin(cases, parse_rate(item.get("max_drop") or 0))
            for_limit = most_repeats_for_limit(cases, parse_rate(item.get("max_failure_rate") or 0))
            most[name], most[None] = max(for_drop, for_limit), max(most[None], for_drop)

        def of(item: Condition) -> int:
            if item.perturbation:
                return max(for_all, most.get(item.perturbation.id, 0))
            own = parse_rate(self.cases[item.case.id].get("max_failure_rate") or 0)
            return max(for_all, most[None], most_repeats_for_limit(1, own))

        return {item.id: of(item) for item in conditions}

    def write_into(self, manifest: Manifest) -> None:
        """Store the settings, and refuse now a comparison that would be refused at the end."""
        if self.baseline is not None:
            from failrate.api.gate import check_comparable

            candidate = Source("", "failrate", "", lambda: iter(()), manifest=manifest)
            check_comparable(self.baseline, candidate, self.margin)
        if self.settings:
            manifest["spec"] = {**manifest["spec"], "gate": self.settings}

    def stop_rule(
        self, manifest: Manifest, planned: Sequence[Planned], sharded: bool, ended: Source | None
    ) -> StopRule | None:
        """The rule that ends the run early, whose name it puts in the manifest.

        `ended` is the stored run, if it came to its end and isn't being extended. It keeps the
        rule that it had, and so its decision.
        """
        stopping = manifest.pop("stopping", None)
        if not self._may_stop:
            return None
        if sharded:
            raise BadInput(
                f"a shard can't use {self._flag}, since it sees only part of the trials.",
                f"Drop {self._flag} or --shard.",
            )
        from failrate.analysis.gate.counts import GateCounts
        from failrate.analysis.gate.early_stop import Checkpoints, EarlyStop
        from failrate.analysis.gate.limits import SequentialRule
        from failrate.analysis.gate.rules import is_sequential
        from failrate.stats.sequential import WALD
        from failrate.stats.stopping import RULE

        limit = self.max_failure_rate
        run = Source("", "run", "", lambda: iter(()), None, planned, self.cases, manifest)
        alone = self.baseline is None and not self.until_decided
        if limit and alone and is_sequential(run, limit):
            manifest["stopping"] = {"rule": WALD}
            return EarlyStop(run, limit, SequentialRule(limit))
        if ended is not None and (stopping is None or stopping["rule"] == WALD):
            decision = self.decide(ended) if ended.last_launch["ended"] == "early_stop" else None
            is_over = decision is not None and decision["outcome"] != "inconclusive"
            return EarlyStop(run, limit, is_over=is_over)
        if not (stopping and stopping.get("until_decided")):
            stopping = {"rule": RULE, "until_decided": self.until_decided}
            if self.until_decided and self._options.trials:
                stopping["first_trials"] = self._options.trials
        manifest["stopping"] = stopping
        run = replace(run, manifest={**manifest, "launches": [{"early_stop": True}]})
        watched = [
            condition.id
            for condition in self._design.conditions
            if any(check.constraint and check.severity == "high" for check in condition.checks)
        ]
        baseline = GateCounts(self.baseline) if self.baseline else None
        return Checkpoints(run, baseline, limit, self.margin, watched)

    def decide(self, source: Source) -> DecisionJson | None:
        """The gate's decision. None with no gate, and for one shard, which isn't gated alone."""
        shard = source.manifest.get("shard")
        if not self.is_set or (shard and shard["count"] > 1):
            return None
        from failrate.api.gate import decide

        return decide(source, self.baseline, self.max_failure_rate, self.margin)
