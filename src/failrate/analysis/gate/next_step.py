"""What would decide an inconclusive gate, as advice and as commands to type."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from failrate.analysis.copies import COPIES
from failrate.analysis.counts import Counts
from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.finding import UNDECIDED, Finding, as_sentence, names
from failrate.analysis.gate.means import limit_flags
from failrate.analysis.repeats import battery_version
from failrate.analysis.shapes.gate import NextStep, StepFigures
from failrate.experiment.silence import ADVICE, UNSEEN
from failrate.importers.baseline import KIND
from failrate.records import Stage
from failrate.stats import sizing
from failrate.stats.gate import DEFAULT_MARGIN
from failrate.store.variants import parent_of
from failrate.text import as_argument, plural

# Past this many cases, a command that can be read is worth some trials that aren't needed.
_MOST_NAMED = 20

# A run that goes on until it is decided may take this many times the trials that probably would.
_ROOM = 3

FINISHED = "finished"
"""The kind of finding that asks for the trials which an early stop skipped."""

_UNDECIDED = (
    "If the check broke, fix it and use `failrate remeasure`. If its evidence was lost, remove "
    "the cause and start a new run."
)
_AFRESH = "This run used other checks, so start a new one with the measurement's in the spec."


def next_step(
    findings: Sequence[Finding],
    candidate: GateCounts,
    baseline: GateCounts | None,
    max_failure_rate: float | None,
    margin: float,
) -> NextStep:
    """The step that would decide an inconclusive gate: advice, and a command where there is one."""
    flags = [word for path in (baseline.paths if baseline else ()) for word in ("--baseline", path)]
    flags += baseline.flags if baseline else []
    if baseline and candidate.took_turns_with(baseline):
        flags = []  # The spec names the baseline variant.
    flags += [] if max_failure_rate is None else ["--max-failure-rate", f"{max_failure_rate:.15g}"]
    flags += ["--margin", f"{margin:.15g}"] if baseline and margin != DEFAULT_MARGIN else []
    flags += limit_flags(candidate)
    undecided = [item for item in findings if item.outcome == "inconclusive"]
    if any(leaf.manifest.get("part") for leaf in candidate.source.leaves):
        return _step("To pass the gate, start a run of the whole suite, without --case or --tag.")
    if baseline and any(leaf.manifest.get("part") for leaf in baseline.source.leaves):
        return _step("Make a baseline of the whole suite, without --case or --tag.")
    if any(item.kind == UNSEEN for item in undecided):
        return _step(ADVICE)
    if any(run and run.has_notice(COPIES) for run in (candidate, baseline)):
        return _step("Remove the copied records first.")
    if any(item.kind == UNDECIDED for item in undecided) and not candidate.source.incomplete:
        trial = next(iter(candidate.undecided.values())).trial_id
        show = ["show", *candidate.paths, *candidate.flags, "--trial", str(trial)]
        return _step(_UNDECIDED, [show] if trial and not candidate.source.counts_only else [])
    if advice := " ".join(dict.fromkeys(item.advice for item in undecided if item.advice)):
        return _step(advice)
    if any(item.kind == FINISHED for item in undecided):
        advice = "Run the rest." if _can_resume(candidate) else ""
        return _with_trials(advice, candidate, baseline, {}, flags)
    if any(item.held_back for item in undecided):
        return _fill_gaps(candidate, baseline, flags)
    if battery_version(candidate.source) is not None:
        return _step("The probe gives the same answers each time, so more trials won't decide.")
    if baseline and _is_best_left_to_run(undecided, candidate, baseline):
        return _until_decided(undecided, candidate, baseline, margin, flags)
    step = _extend(undecided, candidate, baseline, flags)
    # A clean run needs a known number of trials, and a case's own limit needs only that case's.
    is_a_guess = any(item.failed for item in candidate.deciding())
    is_a_guess &= not step["baseline_repeats"] and not any(item.cases for item in undecided)
    if step["more_repeats"] and is_a_guess and _can_run_on(candidate, baseline):
        return _limit_until_decided(step, undecided, candidate, baseline, flags)
    return step


def _step(
    advice: str, commands: Sequence[Sequence[str]] = (), figures: StepFigures | None = None
) -> NextStep:
    return {
        "advice": advice,
        "more_repeats": None,
        "repeats": None,
        "baseline_repeats": None,
        "baseline_command": None,
        **(figures or StepFigures()),
        "command": _typed(commands),
    }


def _typed(commands: Sequence[Sequence[str]]) -> str | None:
    return "; ".join(shlex.join(["failrate", *words]) for words in commands) or None


def _with_trials(
    advice: str,
    candidate: GateCounts,
    baseline: GateCounts | None,
    targets: Mapping[str, int],
    flags: list[str],
    figures: StepFigures | None = None,
    *,
    until_decided: bool = False,
) -> NextStep:
    """A step that runs more of the candidate's trials, and gates again."""
    commands = _resume(candidate, targets, until_decided=until_decided)
    # `run` gates by itself, unless the sources must be read in a way that only `gate` offers.
    needs_gate = flags.count("--baseline") > 1 or any("-system=" in flag for flag in flags)
    needs_gate |= bool(candidate.mean_limits)
    if not _can_resume(candidate):
        advice, afresh = f"{advice} {_AFRESH}".lstrip(), _run(candidate, targets)
        needs_gate |= bool(baseline and baseline.source.manifest.get("measurement"))
        commands = [[*afresh, *flags]] if afresh and not needs_gate else []
    elif commands and (candidate.flags or needs_gate):
        commands.append(["gate", candidate.source.path, *candidate.flags, *flags])
    elif commands:
        early_stop = candidate.may_stop_early and "--until-decided" not in commands[0]
        commands[0] += [*flags, *["--early-stop"] * early_stop]
    return _step(advice, commands, figures)


def _fill_gaps(candidate: GateCounts, baseline: GateCounts | None, flags: list[str]) -> NextStep:
    source = candidate.source
    if source.incomplete and any(part.manifest.get("shard") for part in (source, *source.parts)):
        return _step("Gate all of the run's shards together, each once and complete.")
    unreached = any(notice.code == "measurement_incomplete" for notice in source.notices)
    if unreached and not source.parts:
        commands = [*_remeasure(candidate), ["gate", source.path, *candidate.flags, *flags]]
        return _step("Complete the measurement first.", commands)
    short = [item for item in candidate.deciding() if item.unfilled]
    advice, commands = [], []
    if baseline and any(item.id not in candidate.counts for item in baseline.deciding()):
        advice.append("Restore the missing cases, or make a baseline without them.")
    if candidate.is_own_run and any(Stage.MEASURE in item.invalid_by_stage for item in short):
        advice.append("Fix the check that broke, then use `failrate remeasure`.")
        commands.append(["show", *candidate.paths, *candidate.flags, "--invalid"])
    elif short:
        advice.append("Run the unmeasured trials first.")
        return _with_trials(" ".join(advice), candidate, baseline, {}, flags)
    return _step(" ".join(advice) or "More repeats would not change that.", commands)


def _is_best_left_to_run(
    undecided: Sequence[Finding], candidate: GateCounts, baseline: GateCounts
) -> bool:
    """Whether to advise `--until-decided`. Against a baseline, no one size is sure to decide."""
    old = baseline.source
    return (
        any(item.kind == "baseline" for item in undecided)
        and (old.format == KIND or _run(baseline, {}) is not None)
        and _can_run_on(candidate, baseline)
    )


def _can_run_on(candidate: GateCounts, baseline: GateCounts | None) -> bool:
    """Whether `run --resume --until-decided` would go on with this very gate."""
    return _run(candidate, {}) is not None and not any(
        run.source.manifest.get("measurement")
        or "variant" in run.source.manifest
        or run.source.parts
        or run.flags
        for run in (candidate, baseline)
        if run
    )


def _limit_until_decided(
    fixed: NextStep,
    undecided: Sequence[Finding],
    candidate: GateCounts,
    baseline: GateCounts | None,
    flags: list[str],
) -> NextStep:
    """`fixed` says how many repeats would probably decide. This allows more, and stops sooner."""
    figures: StepFigures = {"more_repeats": fixed["more_repeats"], "repeats": fixed["repeats"]}
    repeats, cases = fixed["repeats"] or 0, len(candidate.deciding())
    usual = min(
        sizing.most_repeats_for_limit(cases, item.figures.get("limit", 0)) for item in undecided
    )
    at_its_most = bool(candidate.outcomes and candidate.outcomes.until_decided)
    most = _ROOM * repeats
    targets = _targets(candidate, most, {}) if at_its_most or most > usual else {}
    advice = f"About {plural(repeats, 'trial')} a case would probably decide."
    return _with_trials(advice, candidate, baseline, targets, flags, figures, until_decided=True)


def _until_decided(
    undecided: Sequence[Finding],
    candidate: GateCounts,
    baseline: GateCounts,
    margin: float,
    flags: list[str],
) -> NextStep:
    before = [(item.passed, item.valid) for item in baseline.deciding() if item.valid]
    done = max(item.slots for item in candidate.deciding())
    repeats = max([done + 1, *(item.extension.repeats for item in undecided if item.extension)])
    figures: StepFigures = {"more_repeats": repeats - done, "repeats": repeats}
    at_its_most = bool(candidate.outcomes and candidate.outcomes.until_decided)
    advice = "More trials would decide."
    most = sizing.most_repeats_for_margin(len(before), margin)
    needed = sizing.baseline_repeats(len(before), margin)
    if min(valid for _, valid in before) < needed and not sizing.can_decide(before, margin, most):
        path, source = baseline.source.path, baseline if baseline.is_own_run else candidate
        words = ["baseline", _as_typed(source.source.manifest.get("spec_path") or ""), "--out"]
        resumed = [str(Path(path, "baseline.json")), "--run", path, "--resume"]
        words += resumed if baseline.is_own_run else [path]
        words += ["--margin", f"{margin:.15g}"] * (margin != DEFAULT_MARGIN)
        figures |= {"baseline_repeats": needed, "baseline_command": _typed([words])}
        advice = (
            f"The baseline is too small to decide: first give it {needed:,} trials a case, on "
            "its own code."
        )
    targets = _targets(candidate, max(most, 2 * done), {}) if at_its_most else {}
    return _with_trials(advice, candidate, baseline, targets, flags, figures, until_decided=True)


def _extend(
    undecided: Sequence[Finding],
    candidate: GateCounts,
    baseline: GateCounts | None,
    flags: list[str],
) -> NextStep:
    everywhere, baseline_repeats, own = 0, 0, dict[str, int]()
    for finding in undecided:
        if extension := finding.extension:
            own |= dict.fromkeys(finding.cases, extension.repeats)
            everywhere = max(everywhere, 0 if finding.cases else extension.repeats)
            baseline_repeats = max(baseline_repeats, extension.repeats * extension.baseline_too)
    if candidate.took_turns_with(baseline):  # A resume extends both.
        everywhere, baseline_repeats = max(everywhere, baseline_repeats), 0
    targets = _targets(candidate, everywhere, own)
    more = [targets[item.case_id] - item.slots for item in _raised(candidate, targets)]
    figures: StepFigures = {"more_repeats": max(more, default=0)}
    figures["repeats"] = max([everywhere, *own.values()])
    needs = []
    if more:
        which = "each case" if len(candidate.counts) > 1 else "the case"
        if len(more) < len(candidate.deciding()):
            which = names(list(targets), 3)
        needs.append(
            f"{'about' if len(set(more)) == 1 else 'up to'} {plural(max(more), 'more repeat')} "
            f"of {which} ({figures['repeats']:,} in all)"
        )
    if baseline and baseline_repeats:
        figures["baseline_repeats"] = baseline_repeats
        needs.append(f"a baseline of {baseline_repeats:,} repeats")
    wanted = " and ".join(needs)
    advice = as_sentence(f"{wanted} would probably decide")
    if baseline and baseline_repeats:
        if resume := _resume(baseline, _targets(baseline, baseline_repeats, {})):
            figures["baseline_command"] = _typed(resume)
            advice += " Extend the baseline with the baseline's own code."
        else:
            advice += " Make that baseline first."
    if _run(candidate, targets):
        return _with_trials(advice, candidate, baseline, targets, flags, figures)
    commands = []
    # A folder that pytest saved names no system, and can't be resumed.
    if (
        candidate.is_own_run
        and candidate.source.spec_block("system")
        and not candidate.source.parts
    ):
        advice += f" Run it again with the same `out`, resume=True and trials={figures['repeats']}."
    elif more:
        advice += " Run them, and gate both results together with --extended."
        sources = [*candidate.paths, "MORE_RESULTS", "--extended", *candidate.flags]
        commands = [["gate", *sources, *flags]]
    return _step(advice, commands, figures)


def _targets(run: GateCounts, everywhere: int, own: Mapping[str, int]) -> dict[str, int]:
    """The new number of trials of each case that needs more, with room for its invalid ones."""
    targets: dict[str, int] = {}
    for item in run.deciding():
        wanted = max(everywhere, own.get(item.case_id, 0))
        if wanted > item.valid:
            targets[item.case_id] = max(wanted, item.slots + 1, targets.get(item.case_id, 0))
    return targets


def _raised(run: GateCounts, targets: Mapping[str, int]) -> list[Counts]:
    return [item for item in run.counts.values() if targets.get(item.case_id, 0) > item.slots]


def _can_resume(run: GateCounts) -> bool:
    """Whether `run --resume` would work.

    It refuses edited checks, and stops early again on the run's own verdicts.
    """
    manifest = run.source.manifest
    return not manifest.get("measurement") or not (run.stopped_early or manifest.get("edited"))


def _resume(
    run: GateCounts, targets: Mapping[str, int], *, until_decided: bool = False
) -> list[list[str]]:
    """The commands that extend a run folder and its measurement, where there are such."""
    path, words = run.source.path, _run(run, targets, until_decided=until_decided)
    if not words or not _can_resume(run):
        return []
    if "variant" in run.source.manifest:
        path = str(parent_of(run.source))
    return [[*words[:2], "--out", path, "--resume", *words[2:]], *_remeasure(run)]


def _remeasure(run: GateCounts) -> list[list[str]]:
    name = run.source.manifest.get("measurement")
    return [["remeasure", run.source.path, "--name", name, "--resume"]] if name else []


def _run(
    run: GateCounts, targets: Mapping[str, int], *, until_decided: bool = False
) -> list[str] | None:
    """The command for a run of that size, or None if this source isn't a run of a spec file."""
    source = run.source
    spec = source.manifest.get("spec_path")
    if not spec or source.parts or not run.is_own_run:
        return None
    words = ["run", _as_typed(spec)]
    if until_decided or (run.outcomes and run.outcomes.until_decided):
        most = ["--max-trials", str(max(targets.values()))] if targets else []
        return [*words, "--until-decided", *most]
    # `--trials` is always given, or the spec's own number could extend cases that need no more.
    by_default = {
        plan.case_id: targets.get(plan.case_id, plan.trials)
        for plan in source.planned
        if "trials" not in source.cases.get(plan.case_id, {})
    }
    deciding = [trials for case, trials in by_default.items() if not run.is_advisory(case)]
    default = min(deciding or by_default.values(), default=0)
    if sum(trials > default for trials in deciding) > _MOST_NAMED:
        default = max(deciding)
    if default:
        words += ["--trials", str(default)]
    for case, trials in targets.items():
        if case not in by_default or trials > default:
            words += ["--trials-for", f"{case}={trials}"]
    return words


def _as_typed(path: str) -> str:
    here = Path.cwd()
    return as_argument(Path(path).relative_to(here) if Path(path).is_relative_to(here) else path)
