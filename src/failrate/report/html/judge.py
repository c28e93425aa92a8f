"""The page of `remeasure`: which verdicts changed, and how steady the judge is."""

from __future__ import annotations

from pathlib import PurePath

from failrate.analysis.gate.finding import as_sentence
from failrate.analysis.shapes.judges import ScoreSpread, StudiedRate, StudyJson, VerdictJson
from failrate.report.html.charts import Point, chart, curve
from failrate.report.html.headline import headline
from failrate.report.html.markup import Content, Html, short, tag
from failrate.report.html.parts import (
    MOST_FOLDED,
    MOST_LISTED,
    PageData,
    facts,
    note,
    section,
    table,
)
from failrate.report.html.run import render_finding
from failrate.report.words.judge import (
    VERDICTS,
    spent_words,
    spread_words,
    threshold_words,
    unstable_words,
    variance_table,
    votes_table,
)
from failrate.report.words.summary import failed_of
from failrate.text import percent, plural

_NARROWEST_SPREAD = 0.05
_SD = "The sd (standard deviation) is how far the score typically moves by chance."


def cited_trials(study: StudyJson) -> list[int]:
    numbers = [change["trial_id"] for change in study["changed"][:MOST_LISTED]]
    numbers += [case["trial_id"] for case in (study["unstable_cases"] or [])[:MOST_LISTED]]
    return [number for number in numbers if number is not None]


def render_study(page: PageData, study: StudyJson) -> str:
    top = facts(
        [
            ("Failed as first measured", _rate(study["before"])),
            ("Failed now", _rate(study["after"])),
            ("Measurement", study["measurement"]),
            ("Checks", PurePath(study["spec"]).name if study["spec"] else "as the run stored them"),
            ("Judges used", spent_words(study)),
        ]
    )
    body = [_changed(page, study)]
    if study["repeats"] > 1:
        body += [_spread(study), _unstable(page, study), _votes(study), _variance(study)]
    body.append(headline(page, "The run under the new verdicts"))
    return render_finding("judge study", page, study["sentence"], study, top, body)


def _rate(counts: StudiedRate) -> str:
    invalid = f", {counts['invalid']:,} invalid" if counts["invalid"] else ""
    return f"{failed_of(counts)} ({percent(counts['failure_rate'])}){invalid}"


def _changed(page: PageData, study: StudyJson) -> Html | None:
    if not study["changed"]:
        return None
    rows: list[list[Content]] = [
        [
            [short(change["condition_id"]), " ", page.link(change["trial_id"])],
            _verdict(change["before"]),
            _verdict(change["after"]),
        ]
        for change in study["changed"][:MOST_FOLDED]
    ]
    listed = table(["Trial", "Before", "Now"], rows, "words", total=sum(study["changes"].values()))
    return section("Verdicts that changed", "", listed)


def _verdict(verdict: VerdictJson) -> Html:
    reason = verdict["reason"] and f": {verdict['reason']}"
    return tag("span", tag("strong", VERDICTS[verdict["failure"]]), reason)


def _spread(study: StudyJson) -> Html | None:
    if not (score := study["score"]):
        return None
    title, words = (
        f"The same outputs, judged {study['repeats']:,} times",
        spread_words(study, score),
    )
    threshold = tag("p", threshold_words(study["threshold"])) if study["threshold"] else None
    return section(
        title, words, _scores(score, words) if study["unstable_cases"] else None, threshold
    )


def _scores(score: ScoreSpread, description: str) -> list[Html]:
    """The axis is cut to where the scores lie, since their spread is the point."""
    step = _NARROWEST_SPREAD
    low, high = max(0, (score["min"] // step - 1) * step), min(1, (score["max"] // step + 2) * step)
    heights = [(each - low) / (high - low) for each in score["by_repeat"]]
    points = [Point(at / (len(heights) - 1), y, (y, y)) for at, y in enumerate(heights)]
    labels = [percent(round(rate, 6)) for rate in (low, (low + high) / 2, high)]
    plot = chart(description, curve("all", points), labels, [(0, "1"), (1, f"{len(heights):,}")])
    return [plot, note("The success rate that each judging gave.")]


def _unstable(page: PageData, study: StudyJson) -> Html | None:
    if not (cases := study["unstable_cases"]):
        return None
    rows: list[list[Content]] = [
        [
            [
                short(case["id"]),
                " ",
                page.link(case["trial_id"]),
                tag(
                    "span.note",
                    as_sentence(unstable_words(case)),
                ),
            ],
            case["passing_reason"] or "No reason was given",
            case["failing_reason"] or "No reason was given",
        ]
        for case in cases[:MOST_FOLDED]
    ]
    return section(
        f"{plural(len(cases), 'case')} got both verdicts on one output",
        "",
        table(["Case", "Why it passed", "Why it failed"], rows, "words", total=len(cases)),
    )


def _votes(study: StudyJson) -> Html | None:
    if not (study["unstable_cases"] and study["votes"]):
        return None
    lead = (
        "What one run of these outputs would give, and spend, if a majority decided each verdict. "
        f"{_SD} Flips are the verdicts that would go against the usual one."
    )
    return section("Would more votes help?", lead, table(*votes_table(study)))


def _variance(study: StudyJson) -> Html | None:
    if not (study["variance"] and study["variance"]["total"]):
        return None
    lead = f"The largest share says which remedy would steady the score the most. {_SD}"
    return section("Where the noise comes from", lead, table(*variance_table(study["variance"])))
