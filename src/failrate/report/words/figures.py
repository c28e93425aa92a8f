"""A summary's main figures and their caveats. Every renderer shows these same rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from failrate.analysis.shapes.common import ScoreJson
from failrate.analysis.shapes.summary import SimulatedUser, SummaryJson
from failrate.redaction import redact
from failrate.report.words.release import chance, chance_of
from failrate.report.words.summary import failure_range, mean_failure
from failrate.text import clip, percent, plural

_BY_CASE = "if each case counts equally, as it does in the ranges"
_MOST_SCORES = 5
_USUAL_K = 5
_TRIALS_FOR_EACH_K = 20


class Row(NamedTuple):
    """A figure, and the words that follow it. With no label, it goes on from the row above."""

    label: str
    figure: str
    words: str


def figure_rows(summary: SummaryJson, k: Sequence[int] = ()) -> list[Row]:
    """`k` holds the numbers of tries that were asked for."""
    ranges = _ranges(summary["success"], _these(summary)) if summary["trials"]["valid"] else ()
    return [
        _rate(summary),
        *ranges,
        *_caveats(summary),
        *_tries(summary, k),
        *_scores(summary, _MOST_SCORES),
        *_states(summary),
    ]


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


def _rate(summary: SummaryJson) -> Row:
    trials = summary["trials"]
    if not trials["valid"]:
        return Row("Failure rate", "unknown", ", since no trial was valid")
    counted = f" ({trials['failed']:,} of {plural(trials['valid'], 'valid trial')})"
    if mean := _mean_if_other(summary):
        counted += f"; {mean} {_BY_CASE}"
    return Row("Failure rate", percent(summary["failure_rate"]), counted)


def _ranges(score: ScoreJson, these: str) -> Iterator[Row]:
    words = f" over many more runs of {these}"
    yield Row("  likely (95%)", failure_range(score["these_cases"]), words)
    if score["similar_cases"]:
        yield Row("", failure_range(score["similar_cases"]), " on other cases like them")


def _caveats(summary: SummaryJson) -> Iterator[Row]:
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
        yield from _ranges(weighted, "this mix")
    if user := summary.get("simulated_user"):
        yield from _simulated_user(user)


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
        yield Row("", "", f"and {len(scores) - most:,} more, which --json lists")


def _states(summary: SummaryJson) -> Iterator[Row]:
    if len(summary["cases"]) > 1:
        states = [f"{count:,} {state}" for state, count in summary["case_states"].items() if count]
        yield Row("Cases", "", ", ".join(states).replace("flaky", "flaky (both passed and failed)"))
