"""The page of `remeasure`: which verdicts changed, and how steady the judge is."""

from __future__ import annotations

from pathlib import PurePath

from failrate.jsondata import JsonObject
from failrate.report.html.charts import Point, chart, curve
from failrate.report.html.headline import headline
from failrate.report.html.markup import Html, short, tag
from failrate.report.html.parts import MOST_LISTED, PageData, facts, note, section, table, the_rest
from failrate.report.html.run import render_finding
from failrate.report.words.judge import (
    HINTS,
    VERDICTS,
    spent_words,
    spread_words,
    threshold_words,
    variance_table,
    votes_table,
)
from failrate.report.words.summary import failed_of
from failrate.text import percent, plural

_NARROWEST_SPREAD = 0.05


def cited_trials(study: JsonObject) -> list[int]:
    listed = [*study["changed"][:MOST_LISTED], *(study["unstable_cases"] or [])[:MOST_LISTED]]
    return [item["trial_id"] for item in listed]


def render_study(shown: PageData, study: JsonObject) -> str:
    top = facts(
        [
            ("Failed as first measured", _rate(study["before"])),
            ("Failed now", _rate(study["after"])),
            ("Measurement", study["measurement"]),
            ("Checks", PurePath(study["spec"]).name if study["spec"] else "as the run stored them"),
            ("Judges used", spent_words(study)),
        ]
    )
    body = [_changed(shown, study)]
    if study["repeats"] > 1:
        body += [_spread(study), _unstable(shown, study), _votes(study), _variance(study)]
    body.append(headline(shown))
    return render_finding("judge study", shown, study["sentence"], study, top, body)


def _rate(counts: JsonObject) -> str:
    return f"{failed_of(counts)} ({percent(counts['failure_rate'])}), {counts['invalid']:,} invalid"


def _changed(shown: PageData, study: JsonObject) -> Html | None:
    if not study["changed"]:
        return None
    rows = [
        [
            [short(change["condition_id"]), " ", shown.link(change["trial_id"])],
            *(_verdict(change[side]) for side in ("before", "after")),
        ]
        for change in study["changed"][:MOST_LISTED]
    ]
    listed = table(["Trial", "Before", "Now"], rows, "words")
    return section("Verdicts that changed", "", listed, the_rest(sum(study["changes"].values())))


def _verdict(verdict: JsonObject) -> Html:
    reason = verdict["reason"] and f": {verdict['reason']}"
    return tag("span", tag("strong", VERDICTS[verdict["failure"]]), reason)


def _spread(study: JsonObject) -> Html | None:
    if not (score := study["score"]):
        return None
    title, words = f"The same outputs, judged {study['repeats']:,} times", spread_words(study)
    threshold = study["threshold"] and tag("p", threshold_words(study["threshold"]))
    return section(title, words, study["unstable_cases"] and _scores(score, words), threshold)


def _scores(score: JsonObject, description: str) -> list[Html]:
    """The axis is cut to where the scores lie, since their spread is the point."""
    step = _NARROWEST_SPREAD
    low, high = max(0, (score["min"] // step - 1) * step), min(1, (score["max"] // step + 2) * step)
    heights = [(each - low) / (high - low) for each in score["by_repeat"]]
    points = [Point(at / (len(heights) - 1), y, (y, y)) for at, y in enumerate(heights)]
    labels = [percent(round(rate, 6)) for rate in (low, (low + high) / 2, high)]
    plot = chart(description, curve("all", points), labels, [(0, "1"), (1, f"{len(heights):,}")])
    return [plot, note("The success rate that each judging gave.")]


def _unstable(shown: PageData, study: JsonObject) -> Html | None:
    if not (cases := study["unstable_cases"]):
        return None
    rows = [
        [
            [
                short(case["id"]),
                " ",
                shown.link(case["trial_id"]),
                tag(
                    "span.note",
                    f"Passed {case['passed']:,} of {case['judgings']:,}: {HINTS[case['hint']]}.",
                ),
            ],
            *(case[key] or "No reason was given" for key in ("passing_reason", "failing_reason")),
        ]
        for case in cases[:MOST_LISTED]
    ]
    return section(
        f"{plural(len(cases), 'case')} got both verdicts on one output",
        "",
        table(["Case", "Why it passed", "Why it failed"], rows, "words"),
        the_rest(len(cases)),
    )


def _votes(study: JsonObject) -> Html | None:
    if not (study["unstable_cases"] and study["votes"]):
        return None
    lead = (
        "What one run of these outputs would give, and spend, if a majority decided each verdict."
    )
    return section("Would more votes help?", lead, table(*votes_table(study)))


def _variance(study: JsonObject) -> Html | None:
    if not (study["variance"] and study["variance"]["total"]):
        return None
    lead = "The largest share says which remedy would steady the score the most."
    return section("Where the noise comes from", lead, table(*variance_table(study["variance"])))
