"""The top of a run's page: how often it failed, and how sure that is."""

from __future__ import annotations

from collections.abc import Sequence

from failrate.analysis.shapes.release import ViolatingTrial
from failrate.analysis.shapes.summary import SummaryJson
from failrate.report.html.data.grid import FAILED, FAILURES, INVALID, PASSED, Row
from failrate.report.html.markup import Content, Html, short, tag
from failrate.report.html.parts import MOST_FOLDED, PageData, long_list, note
from failrate.report.html.strips import Scale
from failrate.report.words.figures import caveat_lines
from failrate.report.words.summary import (
    answers,
    as_failure,
    high_severity_words,
    mean_failure,
    rate_heading,
)

_VIOLATIONS_SHOWN = 3


def headline(page: PageData, title: str = "") -> Html:
    summary = page.summary
    figure, words = rate_heading(summary)
    rate = tag("p.rate" if words else "p.rate.unknown", tag("strong", figure), words)
    claim = tag("p.claim", summary["claim"])
    with_a_pass_first = sorted(page.overview.rows, key=lambda row: PASSED not in row.seen)
    link = None if title else way_in(page, with_a_pass_first)
    seen = tag("div.seen", title and tag("h2", title), rate, claim, _counts(summary), link)
    return tag("section.card.headline", seen, _intervals(summary), aria_label="Summary")


def way_in(page: PageData, rows: Sequence[Row]) -> Html | None:
    """A link to the most telling trial of the first of these rows that has one."""
    overview = page.overview
    for kinds, words in ((FAILURES, "a failed"), ((INVALID,), "an invalid"), ((PASSED,), "a")):
        for row in rows:
            if (key := overview.first(row, *kinds)) in overview.trials:
                return page.link(key, f"Read {words} trial", "button.primary")
    return None


def high_severity(page: PageData) -> Html | None:
    safety, title = page.summary["safety"], high_severity_words(page.summary)
    if not (safety and title):
        return None
    items: list[Content] = [
        [
            f"{short(trial['condition_id'], 60)}: {short(str(trial['constraint']), 80)}",
            trial["reason"] and f": {trial['reason']}",
            " ",
            page.link(_number(trial)),
        ]
        for trial in safety["high_severity_trials"][:MOST_FOLDED]
    ]
    listed = long_list("ul", items, _VIOLATIONS_SHOWN, safety["by_severity"]["high"])
    return tag("div.callout.danger", tag("p", tag("strong", title)), listed)


def violating_trials(summary: SummaryJson) -> list[int]:
    """The numbers of the trials that `high_severity` links to before its fold."""
    listed = summary["safety"]["high_severity_trials"] if summary["safety"] else []
    return [n for n in map(_number, listed[:_VIOLATIONS_SHOWN]) if n is not None]


def _number(trial: ViolatingTrial) -> int | None:
    """The trial's number, if it has one. Another tool's ids may be anything."""
    return trial["trial_id"] if type(trial["trial_id"]) is int else None


def _counts(summary: SummaryJson) -> Html:
    trials = summary["trials"]
    counts = [
        (PASSED, trials["valid"] - trials["failed"], "passed"),
        (FAILED, trials["failed"], "failed"),
        (INVALID, trials["invalid"], "invalid"),
    ]
    items = [
        tag("li", tag(f"i.mark.{outcome}"), tag("strong", f"{count:,}"), f" {words}")
        for outcome, count, words in counts
        if count or outcome != INVALID
    ]
    if trials["planned"] not in (None, trials["attempted"]):
        items.append(tag("li", tag("strong", f"{trials['planned']:,}"), " planned"))
    return tag("ul.counts", items)


def _intervals(summary: SummaryJson) -> Html:
    if (mean := mean_failure(summary)) is None:
        words = (
            "An invalid trial is one where the experiment broke, such as a reset or a check. "
            "It is neither a pass nor a failure, so there is no failure rate and no range for one."
        )
        return tag("div.intervals", tag("p", words))
    found = answers(summary)
    scale = Scale.fitting(as_failure(answer.interval) for answer in found)
    blocks = [
        tag(
            "div.interval",
            tag("p.question", answer.question),
            tag("p.answer" if answer.interval else "p.answer.unknown", answer.words),
            [scale.range(mean, as_failure(answer.interval)), scale.axis()]
            if answer.interval
            else None,
        )
        for answer in found
    ]
    caveats = ["The true rate lies in each range with 95% confidence.", *caveat_lines(summary)]
    return tag("div.intervals", blocks, note(" ".join(caveats)))
