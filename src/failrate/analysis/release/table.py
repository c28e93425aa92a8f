"""The columns that a release decision needs, and a claim that is bounded by what was tried."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from failrate.analysis.figures import score_json
from failrate.jsondata import JsonObject
from failrate.records import Source
from failrate.stats.scores import Count, mean_and_variance, pass_hat_k
from failrate.text import listing, percent, plural

FAMILIES = ("rewording", "distractor", "drop_field", "typos", "tool_fault")
MOST_K = 10

_VIOLATION_KEYS = ("trials", "violations", "by_severity", "rate", "upper_bound")
_DROP_KEYS = ("kind", "applied", "not_applied", "perturbed_success", "drop", "drop_interval")


def release_table(
    source: Source,
    counts: Sequence[Count],
    blocks: JsonObject,
    perturbations: Mapping[str, JsonObject],
) -> JsonObject:
    """`counts` are the measured plain cases; `blocks` are the summary's safety, recovery, cost."""
    settings = source.spec_block("release")
    repeats = {trials for _, trials in counts}
    applied = {name: block for name, block in perturbations.items() if block["applied"]}
    tested = {block["kind"] for block in applied.values()}
    untested = [family for family in FAMILIES if family not in tested]
    safety, cost = blocks["safety"], blocks["cost"]
    table = {
        "cases": len(counts),
        "trials": cost["trials"],
        "repeats": {"min": min(repeats), "max": max(repeats)} if counts else None,
        "first_run_success": score_json(pass_hat_k(counts) if counts else None),
        "repeated_success": _repeated_success(counts, settings.get("k")),
        "constraint_violations": safety and {key: safety[key] for key in _VIOLATION_KEYS},
        "recovery": blocks["recovery"],
        "cost_per_accepted": cost["cost_per_accepted"],
        "cost_per_accepted_at_least": cost["cost_per_accepted_at_least"],
        "currency": cost["currency"],
        "tokens_per_accepted": cost["tokens"] and cost["tokens"]["per_accepted"],
        "perturbations": {
            name: {key: block[key] for key in _DROP_KEYS} for name, block in perturbations.items()
        },
        "varied": list(applied),
        "fixed": _fixed(source),
        "untested_families": list(dict.fromkeys(untested + settings.get("untested_families", []))),
    }
    return {"claim": _claim(table), **table}


def _repeated_success(counts: Sequence[Count], asked: int | None) -> JsonObject:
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
    """Only what the source vouches for: another tool's log says little of what it held still."""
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


def _claim(table: JsonObject) -> str:
    if not table["cases"]:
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
