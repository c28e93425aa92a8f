"""What would decide an inconclusive gate, as advice and as commands to type."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from failrate.analysis.counts import Counts
from failrate.analysis.gate_finding import Finding, as_sentence
from failrate.analysis.gate_side import Side
from failrate.analysis.repeats import battery_version
from failrate.jsondata import JsonObject
from failrate.records import Stage
from failrate.stats.gate import DEFAULT_MARGIN
from failrate.text import plural


def next_step(
    findings: Sequence[Finding],
    candidate: Side,
    baseline: Side | None,
    max_failure_rate: float | None,
    margin: float,
) -> JsonObject:
    """`more_repeats` is for the case that needs most; it is null where repeats can't decide."""
    flags = [word for path in (baseline.paths if baseline else ()) for word in ("--baseline", path)]
    flags += [] if max_failure_rate is None else ["--max-failure-rate", f"{max_failure_rate:.15g}"]
    flags += ["--margin", f"{margin:.15g}"] if baseline and margin != DEFAULT_MARGIN else []
    undecided = [item for item in findings if item.outcome == "inconclusive"]
    if any(item.held_back for item in undecided):
        return _fill_gaps(candidate, baseline, flags)
    if battery_version(candidate.source) is not None:
        return _step("Decoding was pinned, so more repeats would not decide.")
    return _extend(undecided, candidate, baseline, flags)


def _step(advice: str, commands: Sequence[Sequence[str]] = (), **figures: int) -> JsonObject:
    lines = [shlex.join(["failrate", *words]) for words in commands]
    return {
        "advice": advice,
        **dict.fromkeys(["more_repeats", "more_trials", "repeats", "baseline_repeats"]),
        **figures,
        "command": " && ".join(lines) or None,
    }


def _fill_gaps(candidate: Side, baseline: Side | None, flags: list[str]) -> JsonObject:
    short = [item for item in candidate.deciding() if item.unfilled]
    advice, commands = [], []
    if baseline and any(item.id not in candidate.counts for item in baseline.deciding()):
        advice.append("Restore the missing cases, or make a baseline without them.")
    unchecked = sum(item.invalid_by_stage.get(Stage.MEASURE, 0) for item in short)
    unfilled = sum(item.unfilled for item in short)
    if unchecked:
        advice.append("Mend the check that broke, then measure the trials again.")
        commands.append(["show", *candidate.paths, "--invalid"])
    elif unfilled:
        advice.append(f"Fill the {plural(unfilled, 'unmeasured slot')} first.")
        if resume := _resume(candidate, {}):
            commands.append([*resume, *flags, *["--early-stop"] * candidate.may_stop_early])
    return _step(" ".join(advice) or "More repeats would not change that.", commands)


def _extend(
    undecided: Sequence[Finding], candidate: Side, baseline: Side | None, flags: list[str]
) -> JsonObject:
    everywhere, baseline_repeats, own = 0, 0, dict[str, int]()
    for finding in undecided:
        if extension := finding.extension:
            own |= dict.fromkeys(finding.cases, extension.repeats)
            everywhere = max(everywhere, 0 if finding.cases else extension.repeats)
            baseline_repeats = max(baseline_repeats, extension.repeats * extension.baseline_too)
    targets = _targets(candidate, everywhere, own)
    more = [targets[item.case_id] - item.slots for item in _raised(candidate, targets)]
    figures = {"more_repeats": max(more, default=0), "more_trials": sum(more)}
    figures["repeats"] = max([everywhere, *own.values()])
    needs = []
    if more:
        which = "each case" if len(candidate.counts) > 1 else "the case"
        which = which if len(more) == len(candidate.counts) else plural(len(targets), "case")
        needs.append(
            f"{'about' if len(set(more)) == 1 else 'up to'} {plural(max(more), 'more repeat')} "
            f"of {which} ({figures['repeats']:,} in all)"
        )
    commands = []
    if baseline and baseline_repeats:
        figures["baseline_repeats"] = baseline_repeats
        needs.append(f"a baseline of {baseline_repeats:,} repeats")
    wanted = " and ".join(needs)
    advice = as_sentence(f"{wanted} would probably decide")
    if baseline and baseline_repeats:
        if resume := _resume(baseline, _targets(baseline, baseline_repeats, {})):
            commands.append(resume)
            advice += " Extend the baseline with the baseline's own code."
        else:
            advice += " Make that baseline first."
    if resume := _resume(candidate, targets):
        commands.append([*resume, *flags, *["--early-stop"] * candidate.may_stop_early])
    elif candidate.is_own_run and not candidate.source.parts:
        advice += f" Run it again with the same `out`, resume=True and trials={figures['repeats']}."
    elif more:
        advice += " Run them, and gate both results together with --extended."
        commands.append(["gate", *candidate.paths, "MORE_RESULTS", "--extended", *flags])
    return _step(advice, commands, **figures)


def _targets(side: Side, everywhere: int, own: Mapping[str, int]) -> dict[str, int]:
    """The new number of trials of each case that needs more, with room for its invalid ones."""
    targets: dict[str, int] = {}
    for item in side.deciding():
        wanted = max(everywhere, own.get(item.case_id, 0))
        if wanted > item.valid:
            targets[item.case_id] = max(wanted, item.slots + 1, targets.get(item.case_id, 0))
    return targets


def _raised(side: Side, targets: Mapping[str, int]) -> list[Counts]:
    return [item for item in side.counts.values() if targets.get(item.case_id, 0) > item.slots]


def _resume(side: Side, targets: Mapping[str, int]) -> list[str] | None:
    """The command that extends a run folder, or None if this source isn't one with a spec file."""
    source = side.source
    spec = source.manifest.get("spec_path")
    if not spec or source.parts or not side.is_own_run:
        return None
    words = ["run", _as_typed(spec), "--out", source.path, "--resume"]
    by_default = {
        item.case_id
        for item in side.deciding()
        if "trials" not in source.cases.get(item.case_id, {})
    }
    default = min((targets.get(case, 0) for case in by_default), default=0)
    if default:
        words += ["--trials", str(default)]
    for case, trials in targets.items():
        if case not in by_default or trials > default:
            words += ["--trials-for", f"{case}={trials}"]
    return words


def _as_typed(path: str) -> str:
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else path
