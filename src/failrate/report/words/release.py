"""The release table's cells as plain text, for any renderer."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence

from failrate.analysis.shapes.common import ScoreJson
from failrate.analysis.shapes.release import (
    Consistency,
    Cost,
    PerturbationDrop,
    Predictability,
    Recovery,
    ReleaseTable,
    RepeatedSuccess,
    Severity,
    Violations,
)
from failrate.analysis.shapes.summary import SummaryJson
from failrate.records import FAULTS
from failrate.text import clip, duration, listing, percent, plural

_WORST_FIRST: tuple[Severity, ...] = ("high", "medium", "low")
_BEST_OF = 3

UNKNOWN = ("not measured", "unknown", "too few trials")
"""The values of a cell that holds no figure."""


def release_rows(release: ReleaseTable) -> list[tuple[str, str]]:
    """A label and its value for each of the table's columns, and for each perturbation."""
    return _rows(release, release["repeated_success"], release["perturbations"])


def _rows(
    release: ReleaseTable, repeated: RepeatedSuccess, perturbations: Iterable[str]
) -> list[tuple[str, str]]:
    drops = release["perturbations"]
    return [
        ("Cases × repeats", _size(release)),
        ("First-run success", _score(release["first_run_success"])),
        (f"Repeated success (pass^{repeated['k']})", _score(repeated, chance)),
        ("Constraint violations", _violations(release["constraint_violations"])),
        ("Recovery", _recovery(release["recovery"])),
        ("Cost per accepted task", _cost(release)),
        *((f"Under {clip(name, 30)}", _drop(drops.get(name))) for name in perturbations),
    ]


def note_rows(summary: SummaryJson) -> list[tuple[str, str]]:
    """The rows under the table's own. A value is empty where nothing is known."""
    return [
        ("Per trial", usage_words(summary["cost"])),
        ("Best of k", _best_of_k_words(summary["cost"])),
        *predictability_words(summary["predictability"]),
        ("Consistency", _consistency_words(summary["consistency"])),
    ]


def pair_rows(baseline: ReleaseTable, candidate: ReleaseTable) -> list[tuple[str, str, str]]:
    """Both sides' rows, with repeated success at a k that both runs support."""
    names = {**baseline["perturbations"], **candidate["perturbations"]}
    before, now = baseline["repeated_success"], candidate["repeated_success"]
    sides = (
        _rows(baseline, _at_shared_k(before, now), names),
        _rows(candidate, _at_shared_k(now, before), names),
    )
    return [(label, left, right) for (label, left), (_, right) in zip(*sides, strict=True)]


def says_something(row: Sequence[str]) -> bool:
    """Whether any value after the row's label is a figure."""
    return any(value and value not in UNKNOWN for value in row[1:])


def scope_words(release: ReleaseTable) -> str:
    varied = listing([clip(name, 30) for name in release["varied"]], 10) or "nothing on purpose"
    words = f"Varied: {varied}. Fixed: {listing(release['fixed'])}."
    untested = ", ".join(release["untested_families"])
    return f"{words} Untested: {untested}." if untested else words


def chance(rate: float) -> str:
    """A chance over several tries, where further digits would come only from multiplying."""
    if not 0 < min(rate, 1 - rate) < 0.001:
        return percent(rate)
    return "under 0.1%" if rate < 0.5 else "over 99.9%"


def chance_of(estimate: float, interval: Sequence[float]) -> str:
    """A chance over several tries. Near 0% or 100% from few trials, it is given as its bound."""
    if estimate >= 1 or (estimate > 0.999 and interval[0] < 0.99):
        return f"at least {chance(interval[0])}"
    if estimate <= 0 or (estimate < 0.001 and interval[1] > 0.01):
        return f"at most {chance(interval[1])}"
    return chance(estimate)


def money(amount: float, currency: str) -> str:
    """An amount of money, to three significant digits, since a trial may cost under a cent."""
    digits = max(2, 2 - math.floor(math.log10(amount))) if amount else 2
    whole, _, fraction = f"{amount:,.{digits}f}".partition(".")
    number = f"{whole}.{fraction.rstrip('0').ljust(2, '0')}"
    return f"${number}" if currency.upper() in ("USD", "$") else f"{number} {currency}"


def usage_words(cost: Cost) -> str:
    parts = []
    if latency := cost["latency_s"]:
        parts.append(f"{duration(latency['p50'])} at the median, {duration(latency['p95'])} at p95")
    for used, one, many in (
        (cost["tokens"], "token", "tokens"),
        (cost["tool_calls"], "tool call", "tool calls"),
        (cost["retries"], "retry", "retries"),
    ):
        if used and used["total"]:
            number = _amount(used["per_trial"])
            parts.append(f"{number} {one if number == '1' else many}")
    if review := cost["review_seconds"]:
        parts.append(f"{duration(review['per_trial'])} of review")
    if cost["per_trial"] is not None:
        parts.append(money(cost["per_trial"], cost["currency"]))
    return "; ".join(parts)


def _best_of_k_words(cost: Cost) -> str:
    k = min(_BEST_OF, len(cost["best_of_k"]))
    best = cost["best_of_k"].get(str(k))
    if k < 2 or best is None or best["cost_per_accepted"] is None:
        return ""
    price = money(best["cost_per_accepted"], cost["currency"])
    success = "no miss seen" if best["success"] >= 1 else chance(best["success"])
    return f"{success} at k = {k}, for {price} per accepted task"


def predictability_words(block: Predictability | None) -> list[tuple[str, str]]:
    rows = []
    if block and block["trials"]:
        words = f"calibration error {block['calibration_error']:.2f}, Brier {block['brier']:.2f}"
        if block["auroc"] is not None:
            words += f", AUROC {block['auroc']:.2f}"
        rows.append(("Stated confidence", f"{words} ({plural(block['trials'], 'trial')})"))
    if block and (declining := block["declining"]):
        words = f"declined in {declining['declined']:,} of {plural(declining['trials'], 'trial')}"
        rows.append(("Unsupported cases", words))
    return rows


def _consistency_words(block: Consistency) -> str:
    scores = {
        "outcomes": block["outcome"],
        "tool order": block["trajectory"]["tool_order"] if block["trajectory"] else None,
        "resources": block["resources"]["score"] if block["resources"] else None,
    }
    words = ", ".join(f"{name} {score:.2f}" for name, score in scores.items() if score is not None)
    return words and f"{words} (1 is always the same)"


def _amount(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _size(release: ReleaseTable) -> str:
    if not release["repeats"]:
        return "no valid trial"
    fewest, most = release["repeats"]["min"], release["repeats"]["max"]
    repeats = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    return f"{release['cases']:,} × {repeats}"


def _at_shared_k(own: RepeatedSuccess, other: RepeatedSuccess) -> RepeatedSuccess:
    shared = own["by_k"].keys() & other["by_k"].keys()
    if own["k"] == other["k"]:
        return own
    k = max(map(int, shared), default=2)
    return {
        "k": k,
        "estimate": own["by_k"].get(str(k)),
        "these_cases": None,
        "similar_cases": None,
        "by_k": own["by_k"],
    }


def _score(score: ScoreJson, words: Callable[[float], str] = percent) -> str:
    if score["estimate"] is None:
        return "too few trials"
    if score["these_cases"] is None:
        return words(score["estimate"])
    lower, upper = score["these_cases"]
    return f"{words(score['estimate'])} ({words(lower)} to {words(upper)})"


def _violations(block: Violations | None) -> str:
    if block is None:
        return "not measured"
    if not block["trials"]:
        return "unknown: the constraint checks broke"
    trials = plural(block["trials"], "trial")
    if not block["violations"]:
        return f"none in {trials} (could be up to {percent(block['upper_bound'])})"
    counts = [(name, block["by_severity"][name]) for name in _WORST_FIRST]
    severities = ", ".join(f"{count:,} {name}" for name, count in counts if count)
    return f"{block['violations']:,} of {trials} ({severities})"


def _recovery(block: Recovery | None) -> str:
    if block is None:
        return "not measured"
    counts = {
        "completed": block["completed"],
        "violated a constraint": block["completed_with_violation"],
        "failed and said so": block["failed_honestly"],
        "claimed success falsely": block["false_success"],
        "crashed": block["crashed"],
        "failed (no `release.honesty_check` says how)": block["failed_unjudged"],
    }
    outcomes = ", ".join(
        f"{n:,} {words}" for words, n in counts.items() if n or words == "completed"
    )
    return f"of {plural(block['fired'], 'fault')}, {outcomes}"


def _cost(release: ReleaseTable) -> str:
    if (known := release["cost_per_accepted"]) is not None:
        return money(known, release["currency"])
    if (least := release["cost_per_accepted_at_least"]) is not None:
        return f"at least {money(least, release['currency'])} (some trials have no cost)"
    if release["first_run_success"]["estimate"] == 0:
        return "no task was accepted"
    if (tokens := release["tokens_per_accepted"]) is not None:
        return f"{_amount(tokens)} tokens (price unknown)"
    return "unknown"


def _drop(block: PerturbationDrop | None) -> str:
    if block is None:
        return "not run"
    if not block["applied"]:
        if block["not_applied"]:
            return "never fired" if block["kind"] in FAULTS else "changed nothing"
        return "no valid trial"
    if block["drop"] is None or block["drop_interval"] is None:
        return f"applied in {plural(block['applied'], 'trial')}, with no plain case to compare"
    drop, (lower, upper) = block["drop"], block["drop_interval"]
    change = f"{_points(-drop)} points ({_points(-upper)} to {_points(-lower)})"
    return f"{percent(block['perturbed_success'])} success, {change}"


def _points(share: float) -> str:
    return f"{round(share * 100, 1) or 0.0:+g}"
