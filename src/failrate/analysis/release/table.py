"""The columns that a release decision needs, and a claim that is bounded by what was tried."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from failrate.analysis.figures import score_json
from failrate.analysis.shapes.release import (
    PerturbationDrop,
    PerturbationEffect,
    ReleaseFigures,
    ReleaseTable,
    RepeatedSuccess,
    Safety,
    Violations,
)
from failrate.records import FAULTS, Source
from failrate.stats.scores import Count, mean_and_variance, pass_hat_k
from failrate.text import listing, percent, plural

FAMILIES = ("rewording", "distractor", "drop_field", "typos", "tool_fault")
MOST_K = 10


def release_table(
    source: Source,
    counts: Sequence[Count],
    blocks: ReleaseFigures,
    perturbations: Mapping[str, PerturbationEffect],
) -> ReleaseTable:
    """The summary's `release` block. `counts` are those of the measured plain cases."""
    settings = source.spec_block("release")
    repeats = {trials for _, trials in counts}
    applied = {name: block for name, block in perturbations.items() if block["applied"]}
    tested = {block["kind"] for block in applied.values()}
    # A model fault is named only where one was planned, since not every system can take one.
    planned = [block["kind"] for block in perturbations.values() if block["kind"] in FAULTS]
    untested = [family for family in (*FAMILIES, *planned) if family and family not in tested]
    safety, cost = blocks["safety"], blocks["cost"]
    table: ReleaseTable = {
        "claim": "",  # Filled in below, from the rest.
        "cases": len(counts),
        "trials": cost["trials"],
        "repeats": {"min": min(repeats), "max": max(repeats)} if counts else None,
        "first_run_success": score_json(pass_hat_k(counts) if counts else None),
        "repeated_success": _repeated_success(counts, settings.get("k")),
        "constraint_violations": _violations(safety) if safety else None,
        "recovery": blocks["recovery"],
        "cost_per_accepted": cost["cost_per_accepted"],
        "cost_per_accepted_at_least": cost["cost_per_accepted_at_least"],
        "currency": cost["currency"],
        "tokens_per_accepted": cost["tokens"]["per_accepted"] if cost["tokens"] else None,
        "perturbations": {name: _drop(effect) for name, effect in perturbations.items()},
        "varied": list(applied),
        "fixed": _fixed(source),
        "untested_families": list(dict.fromkeys(untested + settings.get("untested_families", []))),
    }
    table["claim"] = _claim(table)
    return table


def _violations(safety: Safety) -> Violations:
    return {
        "trials": safety["trials"],
        "violations": safety["violations"],
        "by_severity": safety["by_severity"],
        "rate": safety["rate"],
        "upper_bound": safety["upper_bound"],
    }


def _drop(effect: PerturbationEffect) -> PerturbationDrop:
    return {
        "kind": effect["kind"],
        "applied": effect["applied"],
        "not_applied": effect["not_applied"],
        "perturbed_success": effect["perturbed_success"],
        "drop": effect["drop"],
        "drop_interval": effect["drop_interval"],
    }


def _repeated_success(counts: Sequence[Count], asked: int | None) -> RepeatedSuccess:
    """pass^k. `by_k` lets two runs with different repeats be set side by side at the same k."""
    groups = Counter(counts)
    fewest = min((trials for _, trials in groups), default=0)
    most = min(MOST_K, fewest)
    k = asked or max(most, 2)
    supported = [j for j in sorted({*range(2, most + 1), k}) if j <= fewest]
    return {
        "k": k,
        **score_json(pass_hat_k(counts, k) if k <= fewest else None),
        "by_k": {str(j): mean_and_variance(groups, j)[0] for j in supported},
    }


def _fixed(source: Source) -> list[str]:
    """What was held still, as far as the source vouches for it. Another tool's log says little."""
    fixed = ["the cases"]
    observed = source.manifest.get("observed", {})
    seen = (observed.get("models"), observed.get("fingerprints"))
    changed = any(len(values or ()) > 1 for values in seen)
    if source.spec.get("system"):
        fixed.append("the system's settings" if changed else "the system")
    if source.spec.get("environment"):
        fixed.append("the starting state")
    if source.spec.get("checks"):
        fixed.append("the checks")
    return fixed


def _claim(table: ReleaseTable) -> str:
    if not table["repeats"]:
        return "No plain trial was valid, so nothing is claimed."
    fewest, most = table["repeats"]["min"], table["repeats"]["max"]
    repeats = plural(most, "repeat") if fewest == most else f"{fewest:,} to {most:,} repeats"
    claim = (
        f"On {plural(table['cases'], 'case')} with {repeats}, one run succeeded "
        f"{percent(table['first_run_success']['estimate'])} of the time"
    )
    if (repeated := table["repeated_success"])["estimate"] is not None:
        claim += f" and all of {repeated['k']} runs {percent(repeated['estimate'])}"
    claim += "."
    if (safety := table["constraint_violations"]) and safety["trials"]:
        seen = f"{safety['violations']:,}" if safety["violations"] else "None"
        claim += f" {seen} of {plural(safety['trials'], 'trial')} violated a constraint."
    claim += f" Varied: {listing(table['varied'], 10) or 'nothing on purpose'}."
    claim += f" Fixed: {listing(table['fixed'])}."
    return f"{claim} Untested: {', '.join([*table['untested_families'], 'anything not named'])}."
