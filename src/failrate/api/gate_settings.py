"""The gate settings of a run, merged from its flags, its spec and its earlier launches."""

from __future__ import annotations

import os
from collections.abc import Sequence

from failrate.analysis.shapes.gate import DecisionJson
from failrate.api.load import only_source, sources_of
from failrate.api.options import RunOptions
from failrate.errors import BadInput
from failrate.experiment.parts import Design
from failrate.manifest import Manifest
from failrate.records import OWN_LIMITS, Planned, Source
from failrate.runner.engine import StopRule
from failrate.stats.gate import DEFAULT_MARGIN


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
        self.perturbations = design.spec.get("perturbations", [])
        holders = [*self.cases.values(), *self.perturbations]
        self.is_set = (
            self.baseline is not None
            or self.max_failure_rate is not None
            or any(key in holder for holder in holders for key in OWN_LIMITS)
        )

    def write_into(self, manifest: Manifest) -> None:
        """Store the settings, and refuse now a comparison that would be refused at the end."""
        if self.baseline is not None:
            from failrate.api.gate import check_comparable

            candidate = Source("", "failrate", "", lambda: iter(()), manifest=manifest)
            check_comparable(self.baseline, candidate, self.margin)
        if self.settings:
            manifest["spec"] = {**manifest["spec"], "gate": self.settings}

    def stop_rule(self, planned: Sequence[Planned], sharded: bool) -> StopRule | None:
        if not self.settings.get("early_stop"):
            return None
        if sharded:
            raise BadInput(
                "a shard can't stop early, since it sees only part of the trials.",
                "Drop --early-stop or --shard.",
            )
        if not self.is_set:
            raise BadInput(
                "--early-stop needs a gate, to know when the outcome is settled.",
                "Add --baseline or --max-failure-rate.",
            )
        from failrate.analysis.gate.early_stop import early_stop_rule

        return early_stop_rule(
            planned,
            self.cases,
            self.baseline,
            self.max_failure_rate,
            self.margin,
            self.perturbations,
        )

    def decide(self, source: Source) -> DecisionJson | None:
        """The gate's decision. None with no gate, and for one shard, which isn't gated alone."""
        shard = source.manifest.get("shard")
        if not self.is_set or (shard and shard["count"] > 1):
            return None
        from failrate.api.gate import decide

        return decide(source, self.baseline, self.max_failure_rate, self.margin)
