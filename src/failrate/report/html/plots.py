"""The plots of one run: repeated tries, order, what trials used, and stated confidence."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from failrate.analysis.shapes.summary import SummaryJson
from failrate.report.html.charts import Column, Point, chart, columns, curve, legend
from failrate.report.html.data.grid import FAILED, INVALID, PASSED
from failrate.report.html.data.histograms import Histogram, round_up
from failrate.report.html.data.overview import Overview
from failrate.report.html.markup import Html, tag
from failrate.report.html.parts import fold, note, section, table
from failrate.report.html.strips import place
from failrate.report.words.release import chance, chance_of, money
from failrate.text import duration, percent, plural

_PERCENTS = ("0%", "25%", "50%", "75%", "100%")
_WORDS = {FAILED: "failed", INVALID: "invalid", PASSED: "passed"}
_MOST_TICKS = 10


def plots(overview: Overview) -> list[Html]:
    summary = overview.summary
    found = [_tries(summary), _order(overview), *_usage(overview), _confidence(summary)]
    return [plot for plot in found if plot]


def _tries(summary: SummaryJson) -> Html | None:
    ks = [k for k, score in summary["pass_hat_k"].items() if score]
    if len(ks) < 2:
        return None
    curves = {
        kind: {k: score for k, score in scores.items() if score}
        for kind, scores in (("all", summary["pass_hat_k"]), ("any", summary["pass_at_k"]))
    }
    places = {k: (int(k) - 1) / (int(ks[-1]) - 1) for k in ks}
    marks = [
        curve(kind, [Point(places[k], by[k]["estimate"], by[k]["these_cases"]) for k in ks])
        for kind, by in curves.items()
    ]
    ticks = [(places[k], k) for k in ks if k == ks[-1] or int(ks[-1]) <= _MOST_TICKS or k == "1"]
    last = (by[ks[-1]] for by in curves.values())
    every, some = (chance_of(score["estimate"], score["these_cases"]) for score in last)
    lead = (
        f"If a case is tried {ks[-1]} times, the chance that every try passes is {every}. "
        f"The chance that any does is {some}."
    )
    rows = [
        [
            k,
            *(
                f"{chance(by[k]['estimate'])} ({' to '.join(map(chance, by[k]['these_cases']))})"
                for by in curves.values()
            ),
        ]
        for k in ks
    ]
    return section(
        "Trying more than once",
        lead,
        legend(("all", "all pass (pass^k)"), ("any", "any passes (pass@k)")),
        chart(lead, marks, _PERCENTS, ticks),
        note(
            "The number of tries, k, is along the bottom. The bands are 95% ranges for these cases."
        ),
        fold("The figures", table(["Tries", "All pass", "Any passes"], rows)),
    )


def _order(overview: Overview) -> Html | None:
    timeline = overview.timeline
    if timeline is None or overview.attempted < 2:
        return None
    seen = [outcome for outcome in _WORDS if any(counts[outcome] for counts in timeline.bins)]
    if len(seen) < 2:
        return None
    length, stacks = int(timeline.width), []
    for index, counts in enumerate(timeline.bins):
        total, first = sum(counts.values()), index * length + 1
        parts = [(outcome, counts[outcome] / (total or 1)) for outcome in _WORDS]
        stacks.append(Column(f"From trial {first:,}: {_outcomes(counts)}", parts))
    lead = "Failures that bunch together point to an outage, or to state carried between trials."
    return section(
        "In order of execution",
        lead,
        legend(*((outcome, _WORDS[outcome]) for outcome in seen)),
        chart(
            "Outcomes in order of execution",
            columns(stacks),
            _PERCENTS,
            [(0, "first"), (1, "last")],
        ),
        note(f"Each column is {plural(length, 'trial')}, of {overview.attempted:,} in all."),
    )


def _usage(overview: Overview) -> Iterator[Html | None]:
    usage, cost = overview.usage, overview.summary["cost"]
    if usage.seconds and (latency := cost["latency_s"]):
        median, slow = duration(latency["p50"]), duration(latency["p95"])
        lead = f"Half of the trials took under {median}, and 19 in 20 under {slow}."
        yield _histogram("Latency", lead, usage.seconds, duration)
    each, total = cost["per_trial"], cost["total"]
    if usage.money and each is not None and total is not None:

        def price(amount: float) -> str:
            return money(amount, cost["currency"])

        lead = f"A trial cost {price(each)} on average, and these came to {price(total)}."
        yield _histogram("Cost", lead, usage.money, price)
    if usage.tokens and cost["tokens"]:
        lead = f"A trial used {plural(round(cost['tokens']['per_trial']), 'token')} on average."
        yield _histogram("Tokens", lead, usage.tokens, "{:,.0f}".format)


def _histogram(
    title: str, lead: str, found: Histogram, words: Callable[[float], str]
) -> Html | None:
    """None if one column would hold every trial. The release table has that figure."""
    if sum(any(counts.values()) for counts in found.bins) < 2:
        return None
    tallest = max(sum(counts.values()) for counts in found.bins)
    top = 2 * math.ceil(round_up(tallest or 1) / 2)
    stacks = [
        Column(
            f"From {words(index * found.width)}: {_outcomes(counts)}",
            [(outcome, counts[outcome] / top) for outcome in _WORDS],
        )
        for index, counts in enumerate(found.bins)
    ]
    end = found.width * len(found.bins)
    ticks = [(0.0, "0"), (0.5, words(end / 2)), (1.0, f"{words(end)}+")]
    return section(
        title,
        lead,
        legend((FAILED, "failed"), (PASSED, "passed")),
        chart(lead, columns(stacks), ["0", f"{top // 2:,}", f"{top:,}"], ticks),
        note("Each column counts valid trials, without perturbations."),
    )


def _outcomes(counts: dict[str, int]) -> str:
    return (
        ", ".join(f"{counts[key]:,} {word}" for key, word in _WORDS.items() if counts[key])
        or "none"
    )


def _confidence(summary: SummaryJson) -> Html | None:
    """One point alone says no more than the release table's line does."""
    bins = summary["predictability"]["bins"] if summary["predictability"] else []
    if len(bins) < 2:
        return None
    dots = [
        tag(
            "circle.dot",
            tag("title", f"{percent(part['success'])} of {plural(part['trials'], 'trial')} passed"),
            cx=place(part["confidence"]),
            cy=place(1 - part["success"]),
            r=4.5,
        )
        for part in bins
    ]
    diagonal = tag("line.guide", x1=0, y1="100%", x2="100%", y2=0)
    lead = "A dot below the line means that the system was surer than it should have been."
    ticks = [(0.0, "0%"), (0.5, "50%"), (1.0, "100%")]
    return section(
        "Stated confidence",
        lead,
        chart("Success against stated confidence", [diagonal, dots], _PERCENTS, ticks),
        note("The share of trials that passed, against the confidence that they stated."),
    )
