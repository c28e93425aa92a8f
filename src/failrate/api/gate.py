"""`gate` and `compare`: pass or fail a run against a baseline, a limit, or both."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, cast

from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.decision import Gate
from failrate.analysis.gate.differences import differences
from failrate.analysis.gate.rules import has_own_limits
from failrate.analysis.repeats import battery_version
from failrate.analysis.shapes.gate import ComparisonJson, DecisionJson
from failrate.analysis.shapes.summary import SystemsJson
from failrate.analysis.summary import summarise
from failrate.api.load import SourceLike, flattened, only_source, sources_of
from failrate.api.result import Decision
from failrate.api.summarising import summary_of
from failrate.api.variant_gates import (
    are_a_whole_run,
    baseline_folders,
    is_baseline_variant,
    with_gates,
)
from failrate.errors import BadInput
from failrate.jsondata import JsonObject, as_list
from failrate.records import Notice, Record, Source
from failrate.sources import ImportOptions
from failrate.stats.gate import DEFAULT_MARGIN
from failrate.store.variants import parent_of
from failrate.text import clip, listing, parse_rate, percent

Rate = float | str


class Comparison(Decision):
    """What `failrate compare --json` prints: a decision, and what differs between the runs."""


def gate(
    candidate: SourceLike,
    baseline: SourceLike | None = None,
    max_failure_rate: Rate | None = None,
    margin: Rate | None = None,
    *,
    extended: bool = False,
    max_increase: Mapping[str, Rate] | None = None,
    max_score_drop: Rate | None = None,
) -> Decision:
    """Judge a run, which is a `Run`, a path, or a list of those.

    With neither a baseline nor a limit, the `gate:` block of the run's spec applies. `margin`
    is the drop in success that a pass must rule out: the spec's, or else 0.10. `extended` says
    that each source in the list was added after a look at those before it. `max_increase`,
    such as `{"cost": "20%"}`, and `max_score_drop` are laid over the spec's.

    For a run with variants, `outcome` is the worst of the decisions under `gates`.
    """
    request = request_of(candidate, baseline, max_failure_rate, margin, extended=extended)
    return Decision(cast("DecisionJson", request.limiting(max_increase, max_score_drop).decide()))


def compare(
    baseline: SourceLike,
    candidate: SourceLike,
    max_failure_rate: Rate | None = None,
    margin: Rate | None = None,
    *,
    max_increase: Mapping[str, Rate] | None = None,
    max_score_drop: Rate | None = None,
) -> Comparison:
    """The gate against a baseline, and what differs between the two runs' set-ups."""
    if baseline is None:
        raise BadInput("there is no baseline to compare with.", "Give a run or a path.")
    request = Request.of(candidate, baseline, max_failure_rate, margin)
    return Comparison(request.limiting(max_increase, max_score_drop).compare())


def decide(
    candidate: Source, baseline: Source | None, max_failure_rate: float | None, margin: float
) -> DecisionJson:
    """The gate on sources that are already open, with nothing taken from a spec."""
    return Request(candidate, baseline, max_failure_rate, margin).decide()


def exit_code(decision: DecisionJson, allow_inconclusive: bool = False) -> int:
    """The exit code for a decision.

    `allow_inconclusive` forgives too few repeats, but not a gap that could hide a failure.
    """
    if decision["outcome"] != "inconclusive":
        return int(decision["outcome"] == "fail")
    if not decision["measured"]:
        return 4
    return 0 if allow_inconclusive and not decision["could_hide_failure"] else 3


def worst_exit_code(decisions: Iterable[DecisionJson], allow_inconclusive: bool) -> int:
    """The exit code for several gates: a fail, then a gap, then too few repeats."""
    codes = {exit_code(decision, allow_inconclusive) for decision in decisions}
    return 1 if 1 in codes else max(codes, default=0)


def request_of(
    candidate: SourceLike,
    baseline: SourceLike | None,
    max_failure_rate: Rate | None,
    margin: Rate | None,
    *,
    options: ImportOptions | None = None,
    **more: Any,
) -> Request | VariantsRequest:
    """`Request.of`, or a request for each variant if the candidate is a whole run of variants."""
    given, options, sources = list(flattened(candidate)), options or ImportOptions(), []
    with contextlib.suppress(BadInput):  # `Request.of` tries another way, or explains.
        sources = sources_of(candidate, options)

    def of(each: SourceLike) -> Request:
        return Request.of(each, baseline, max_failure_rate, margin, options=options, **more)

    if options.system is not None or not are_a_whole_run(sources, given):
        return of(sources[0] if len(sources) == 1 else candidate)
    gated = [each for each in sources if baseline is not None or not is_baseline_variant(each)]
    return VariantsRequest(sources, {source.name: of(source) for source in gated})


@dataclass(frozen=True)
class VariantsRequest:
    """The gates of a run's variants, to be judged."""

    sources: list[Source]
    requests: dict[str, Request]

    def limiting(
        self, max_increase: Mapping[str, Rate] | None, max_score_drop: Rate | None
    ) -> Self:
        limits = max_increase, max_score_drop
        return replace(self, requests={k: v.limiting(*limits) for k, v in self.requests.items()})

    def decide(self) -> SystemsJson:
        report = summary_of(self.sources)
        assert "systems" in report
        return with_gates(report, {name: each.decide() for name, each in self.requests.items()})


@dataclass(frozen=True)
class Request:
    """A gate to be judged: its sources, opened, and its settings."""

    candidate: Source
    baseline: Source | None
    max_failure_rate: float | None
    margin: float
    extended: bool = False
    options: ImportOptions = field(default_factory=ImportOptions)
    baseline_system: str | None = None
    mean_limits: JsonObject = field(default_factory=dict)
    """The `max_increase` and `max_score_drop` that were given, as in a spec's `gate` block."""

    @classmethod
    def of(
        cls,
        candidate: SourceLike,
        baseline: SourceLike | None,
        max_failure_rate: Rate | None,
        margin: Rate | None,
        *,
        extended: bool = False,
        options: ImportOptions | None = None,
        baseline_system: str | None = None,
    ) -> Request:
        """Open the sources, and fill in from the candidate's spec whatever wasn't given."""
        options = options or ImportOptions()
        source = _open_candidate(candidate, baseline, options, baseline_system)
        in_spec = source.spec_block("gate")
        if baseline is None and max_failure_rate is None:
            baseline, max_failure_rate = _baseline_in(source), in_spec.get("max_failure_rate")
        else:
            source = _noting_what_is_dropped(source, baseline, max_failure_rate)
        baseline = baseline_folders(source) if baseline is None else baseline
        if baseline is None and max_failure_rate is None and not has_own_limits(source):
            if is_baseline_variant(source):
                cause = "this is the baseline variant, which the others are gated against."
                raise BadInput(cause, f"Gate the folder that holds them all: {parent_of(source)}")
            raise BadInput(
                "there is nothing to hold this run to.",
                "Give --baseline SOURCE or --max-failure-rate R, or both.",
            )
        margin = in_spec.get("margin", DEFAULT_MARGIN) if margin is None else margin
        before = None
        if baseline is not None:
            before = _open_baseline(baseline, options, baseline_system)
        limit = None if max_failure_rate is None else parse_rate(max_failure_rate)
        return cls(source, before, limit, parse_rate(margin), extended, options, baseline_system)

    def limiting(
        self, max_increase: Mapping[str, Rate] | None, max_score_drop: Rate | None
    ) -> Self:
        """The same gate, with limits on means besides those of the candidate's spec."""
        if max_increase in (None, {}) and max_score_drop is None:
            return self
        if self.baseline is None:
            raise BadInput("a limit on a rise or a drop needs a baseline.", "Give --baseline.")
        from failrate.blocks import Where
        from failrate.spec.model import GateSpec

        given = {"max_increase": max_increase, "max_score_drop": max_score_drop}
        limits = Where(Path.cwd()).parse(GateSpec, given).model_dump(exclude_none=True)
        return replace(self, mean_limits=limits)

    def decide(self) -> DecisionJson:
        return self._gate().to_dict()

    def compare(self) -> ComparisonJson:
        judged = self._gate()
        assert judged.baseline is not None
        return {
            **judged.to_dict(),
            "differences": differences(judged.baseline, judged.candidate),
            "release": {
                "baseline": summarise(judged.baseline.source)["release"],
                "candidate": summarise(judged.candidate.source)["release"],
            },
        }

    def _gate(self) -> Gate:
        if self.baseline is not None:
            check_comparable(self.baseline, self.candidate, self.margin)
        options = self.options
        chosen = [f"--baseline-system={self.baseline_system}"] if self.baseline_system else []
        if options.measurement and not _is_remeasured(self.candidate):
            chosen.append(f"--measurement={options.measurement}")
            options = replace(options, measurement=None)
        candidate = GateCounts(self.candidate, extended=self.extended, flags=options.flags())
        candidate.mean_limits = self.mean_limits
        baseline = GateCounts(self.baseline, flags=chosen) if self.baseline else None
        if variant := self.candidate.manifest.get("variant"):
            candidate.alpha /= len(variant["names"]) - candidate.took_turns_with(baseline)
        return Gate(candidate, baseline, self.max_failure_rate, self.margin)


def check_comparable(baseline: Source, candidate: Source, margin: float) -> None:
    """Refuse a margin of 0, and two runs of different versions of the probe battery."""
    if margin == 0:
        raise BadInput(
            "no number of trials can rule out every drop, so a margin of 0 would never pass.",
            "Give the smallest drop that matters, such as 2%.",
        )
    old, new = battery_version(baseline), battery_version(candidate)
    if old != new:
        raise BadInput(
            f"the baseline ran version {old or 'none'} of the probe battery and the candidate "
            f"version {new or 'none'}, so their figures can't be compared.",
            "Probe both with one version of failrate.",
        )


def _baseline_in(source: Source) -> list[Path] | None:
    """The baseline that a run's spec names. Its path is relative to the spec."""
    given = source.spec_block("gate").get("baseline")
    if not given:
        return None
    home = Path(source.manifest.get("spec_path") or "spec").parent
    return [home / str(path) for path in as_list(given)]


def _noting_what_is_dropped(
    source: Source, baseline: SourceLike | None, max_failure_rate: Rate | None
) -> Source:
    """A baseline or a limit that is given replaces both of the spec's, so say which one is lost."""
    in_spec = source.spec_block("gate")
    if baseline is None and in_spec.get("baseline"):
        paths = listing([clip(str(path), 200) for path in as_list(in_spec["baseline"])])
        dropped, flag = f"baseline ({paths})", "--baseline"
    elif max_failure_rate is None and (limit := in_spec.get("max_failure_rate")) is not None:
        dropped, flag = f"limit ({percent(parse_rate(limit))})", "--max-failure-rate"
    else:
        return source
    notice = Notice(
        "spec_gate_not_applied",
        f"The {dropped} that this run was gated by is not applied, since a baseline or a limit "
        f"that is given replaces the spec's `gate:` block. Add {flag} to apply it too.",
    )

    def read() -> Iterator[Record]:
        yield from source.read()
        for found in source.notices:
            noted.notify(found.code, found.message)

    noted = replace(source, read=read, notices=[*source.notices, notice])
    return noted


def _is_remeasured(source: Source) -> bool:
    return "measurement" in source.manifest or any(map(_is_remeasured, source.parts))


def _open_candidate(
    candidate: SourceLike, baseline: SourceLike | None, options: ImportOptions, system: str | None
) -> Source:
    """Open the candidate, under `--measurement` if that was given.

    A file has no measurement. It keeps its own verdicts if the baseline has the one named.
    """
    try:
        return only_source(sources_of(candidate, options))
    except BadInput:
        if options.measurement is None or baseline is None:
            raise
        source = only_source(sources_of(candidate, replace(options, measurement=None)))
        is_run = any(part.format == "failrate" for part in (source, *source.parts))
        if is_run or not _is_remeasured(_open_baseline(baseline, options, system)):
            raise
        return source


def _open_baseline(baseline: SourceLike, options: ImportOptions, system: str | None) -> Source:
    """Open the baseline. `--system` and `--measurement` apply only where it has them."""
    unnarrowed = replace(options, system=system)
    try:
        sources = sources_of(baseline, unnarrowed)
    except BadInput:
        if options.measurement is None:
            raise
        sources = sources_of(baseline, replace(unnarrowed, measurement=None))
    chosen = [source for source in sources if source.system == options.system] or sources
    if len(chosen) > 1:
        names = listing([clip(source.name) for source in sources])
        cause = f"the baseline holds {len(sources)} systems, which are never pooled: {names}."
        raise BadInput(cause, "Choose one with --baseline-system.")
    return chosen[0]
