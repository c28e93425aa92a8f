"""A summary's main figures and their caveats. Every renderer shows these same rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from failrate.analysis.shapes.common import ScoreJson
from failrate.analysis.shapes.summary import SimulatedUser, SummaryJson
from failrate.analysis.summary import POPULATIONS
from failrate.redaction import redact
from failrate.report.words.release import chance, chance_of, usage_words
from failrate.report.words.summary import failed_of, failure_range, mean_failure
from failrate.text import clip, listing, percent, plural

_BY_CASE = "if each case counts equally, as it does in the ranges"
_MOST_SCORES = 100
_BRIEF_SCORES = 2
_BRIEF_PERTURBATIONS = 3
_USUAL_K = 5
_TRIALS_FOR_EACH_K = 20


class Row(NamedTuple):
    """A figure, and the words that follow it. With no label, it goes on from the row above."""

    label: str
    figure: str
    words: str


def figure_rows(summary: SummaryJson, k: Sequence[int] = ()) -> list[Row]:
    """`k` holds the numbers of tries that were asked for."""
    return [
        *_rate_and_ranges(summary),
        *_caveats(summary),
        *_tries(summary, k),
        *_scores(summary, _MOST_SCORES),
        *_states(summary),
    ]


def main_rows(summary: SummaryJson, k: Sequence[int] = ()) -> list[Row]:
    """The rows that the terminal never leaves out: the rate, its caveats, and each `k`."""
    return [
        *_rate_and_ranges(summary),
        *_caveats(summary, brief=True),
        *(_tries(summary, k) if k else ()),
        *_violations(summary),
        *_perturbed(summary),
    ]


def extra_rows(summary: SummaryJson) -> list[Row]:
    """The rows that the terminal adds where there is room."""
    rows = list(_scores(summary, _BRIEF_SCORES))
    if (cost := summary["cost"])["per_trial"] is not None or (
        cost["tokens"] and cost["tokens"]["total"]
    ):
        rows.append(Row("Per trial", "", usage_words(cost)))
    return rows


def population_rows(summary: SummaryJson) -> list[Row]:
    """What the cases stand for, if the spec says."""
    stated = POPULATIONS.get(summary["population"]["kind"] or "")
    return [Row("Measured on", "", ", ".join(stated))] if stated else []


def caveat_lines(summary: SummaryJson) -> list[str]:
    """The rows that qualify the rate and its two ranges, for a page that draws those itself."""
    mean = _mean_if_other(summary)
    by_case = [Row("", "", f"The rate is {mean} {_BY_CASE}")] if mean else []
    return as_lines([*by_case, *_caveats(summary), *_scores(summary, len(summary["scores"]))])


def as_lines(rows: Sequence[Row]) -> list[str]:
    """The rows as sentences, one for each label."""
    lines: list[str] = []
    for label, figure, words in rows:
        text = f"{label.strip()}{': ' * bool(label)}{figure}{words}"
        if lines and not label[:1].strip():
            lines[-1] += f"; {text}"
        else:
            lines.append(text)
    return [f"{line}." for line in lines]


def _these(summary: SummaryJson) -> str:
    return "this case" if len(summary["cases"]) == 1 else "these cases"


def _mean_if_other(summary: SummaryJson) -> str | None:
    mean = percent(mean_failure(summary))
    return None if mean == percent(summary["failure_rate"]) else mean


def _rate_and_ranges(summary: SummaryJson) -> list[Row]:
    trials, plain = summary["trials"], "unperturbed " * bool(summary["perturbations"])
    if not trials["valid"]:
        return [Row("Failure rate", "unknown", f", since no {plain}trial was valid")]
    valid = plural(trials["valid"], f"{'valid ' * bool(trials['invalid'])}{plain}trial")
    cases = len(summary["cases"]) - summary["case_states"]["unmeasured"]
    counted = f" ({trials['failed']:,} of {valid}{f', on {cases:,} cases' * (cases > 1)})"
    if mean := _mean_if_other(summary):
        counted += f"; {mean} {_BY_CASE}"
    rate = Row("Failure rate", percent(summary["failure_rate"]), counted)
    return [rate, *_ranges(summary["success"], _these(summary))]


def _ranges(score: ScoreJson, these: str) -> Iterator[Row]:
    words = f" over many more runs of {these}"
    yield Row("  likely (95%)", failure_range(score["these_cases"]), words)
    if score["similar_cases"]:
        yield Row("", failure_range(score["similar_cases"]), " on other cases like them")


def _caveats(summary: SummaryJson, brief: bool = False) -> Iterator[Row]:
    if invalid := summary["trials"]["invalid"]:
        by_stage = summary["invalid_by_stage"].items()
        stages = ", ".join(f"{n:,} at {clip(redact(stage), 60)}" for stage, n in by_stage)
        words = f", counted as neither pass nor failure ({stages})"
        yield Row("Invalid", plural(invalid, "trial"), words)
    if (weighted := summary["weighted"]) and weighted["estimate"] is not None:
        words = " fail in the mix that the cases' weights describe"
        if share := weighted["unmeasured_share"]:
            words += f", leaving out the {percent(share)} that wasn't measured"
        yield Row("Weighted", percent(weighted["failure_rate"]), words)
        yield from () if brief else _ranges(weighted, "this mix")
    if user := summary.get("simulated_user"):
        yield from _cut_conversations(user) if brief else _simulated_user(user)


def _violations(summary: SummaryJson) -> Iterator[Row]:
    if not (safety := summary["safety"]):
        return
    if count := safety["violations"]:
        high = safety["by_severity"]["high"]
        words = f" broke a constraint ({high:,} of high severity, which fails any gate)"
        words = words if high else " broke a constraint (none of high severity)"
        yield Row("Violations", plural(count, "trial"), words)
    if unchecked := safety["unchecked"]:
        yield Row("Unchecked", plural(unchecked, "trial"), " had a constraint check that broke")


def _perturbed(summary: SummaryJson) -> Iterator[Row]:
    """The worst perturbations, and any that tested nothing or had invalid trials."""
    blocks = {clip(redact(name), 30): block for name, block in summary["perturbations"].items()}
    idle = [name for name, block in blocks.items() if block.get("applied") == 0]
    ran = [name for name in blocks if name not in idle]
    ran.sort(key=lambda name: -(blocks[name]["failure_rate"] or 0))
    parts = [f"{name} failed {failed_of(blocks[name]['trials'])}" for name in ran]
    parts = [listing(parts, _BRIEF_PERTURBATIONS)] if parts else []
    parts += [f"{listing(idle)} never took effect"] if idle else []
    if invalid := sum(block["trials"]["invalid"] for block in summary["perturbations"].values()):
        parts.append(f"{plural(invalid, 'trial was', 'trials were')} invalid")
    if parts:
        yield Row("Perturbations", "", "; ".join(parts))


def _cut_conversations(user: SimulatedUser) -> Iterator[Row]:
    counts = {
        "ended after one reply": user["ended_early"]["valid"],
        "hit max_turns": user["hit_max_turns"]["valid"],
        "made invalid by its errors": user["errors"],
    }
    cut = "".join(f"; {count:,} {words}" for words, count in counts.items() if count)
    yield Row("Conversations", f"{user['conversations']:,}", f" with a simulated user{cut}")


def _simulated_user(user: SimulatedUser) -> Iterator[Row]:
    yield Row("Conversations", f"{user['conversations']:,}", " with a simulated user")
    for counts, words in (
        (user["ended_by_user"], "ended by the user"),
        (user["ended_early"], "of those ended early, after one reply"),
        (user["hit_max_turns"], "hit max_turns"),
    ):
        if counts["valid"]:
            yield Row("", "", f"{counts['valid']:,} {words} ({counts['failed']:,} failed)")
    if user["errors"]:
        yield Row("", "", f"{user['errors']:,} made invalid by the user's own errors")
    if tokens := user["usage"].get("input_tokens", 0) + user["usage"].get("output_tokens", 0):
        yield Row("", "", f"the user took {tokens:,.0f} tokens, counted apart from the system's")


def _tries(summary: SummaryJson, asked: Sequence[int]) -> Iterator[Row]:
    """pass^k and pass@k for each k asked for, or else for one that the data supports."""
    known = [k for k, score in summary["pass_hat_k"].items() if score and k != "1"]
    usual = max(2, min(_USUAL_K, summary["trials"]["valid"] // _TRIALS_FOR_EACH_K))
    for k in [k for k in known if int(k) in asked] or [k for k in known if int(k) <= usual][-1:]:
        for label, what, score, name in (
            (f"In {k} tries", "all pass", summary["pass_hat_k"][k], f"pass^{k}"),
            ("", "any passes", summary["pass_at_k"][k], f"pass@{k}"),
        ):
            assert score is not None
            likely = " to ".join(map(chance, score["these_cases"]))
            figure = f"{chance_of(score['estimate'], score['these_cases'])} chance"
            yield Row(label, figure, f" that {what} ({name}; likely {likely})")


def _scores(summary: SummaryJson, most: int) -> Iterator[Row]:
    scores = list(summary["scores"].items())
    for place, (name, score) in enumerate(scores[:most]):
        words = f" from {clip(redact(name), 60)}, over {plural(score['trials'], 'trial')}"
        yield Row("" if place else "Mean score", f"{score['mean']:.4g}", words)
    if len(scores) > most:
        yield Row("", "", f"and {len(scores) - most:,} more")


def _states(summary: SummaryJson) -> Iterator[Row]:
    if len(summary["cases"]) > 1:
        states = [f"{count:,} {state}" for state, count in summary["case_states"].items() if count]
        yield Row("Cases", "", ", ".join(states).replace("flaky", "flaky (both passed and failed)"))
