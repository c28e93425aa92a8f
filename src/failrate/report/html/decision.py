"""A gate's outcome, and what changed since the baseline."""

from __future__ import annotations

import re

from failrate.analysis.shapes.gate import DecisionJson, GatedCase, is_comparison
from failrate.report.html.charts import legend
from failrate.report.html.data.grid import FAILED
from failrate.report.html.markup import Content, Html, short, tag
from failrate.report.html.parts import (
    MOST_LISTED,
    PageData,
    command,
    fold,
    note,
    section,
    table,
    the_rest,
)
from failrate.report.html.strips import Scale
from failrate.report.words.gate import case_table, differing_parts, other_rules, range_note
from failrate.report.words.means import MEAN_HEADS, mean_rows

GATE_TITLES = {
    "pass": "The gate passed",
    "fail": "The gate failed",
    "inconclusive": "The gate can't decide",
}
_MARKS = {"pass": "P", "fail": "F", "inconclusive": "I"}
_CASE_LISTS = re.compile(r"(?<=\.) (?=(?:Regressed|Improved|New|Missing): )")
_CHANGES_SHOWN = 12
_MOST_DIFFERENCES = 60


def gate_words(decision: DecisionJson) -> str:
    """The sentence, less the outcome with which it opens."""
    words = decision["sentence"].partition(": ")[2]
    return f"{words[:1].upper()}{words[1:]}" if words.startswith(("the ", "no ")) else words


def verdict(decision: DecisionJson, variant: str | None = None) -> Html:
    outcome, step = decision["outcome"], decision["next"]
    others = [
        tag("li", f"{rule['outcome'].title()}: {rule['reason']}.")
        for rule in other_rules(decision, MOST_LISTED)
    ]
    return tag(
        f"section.card.verdict.{outcome}",
        tag(
            "h2",
            tag(f"i.mark.{_MARKS[outcome]}"),
            GATE_TITLES[outcome],
            variant and f" for {short(variant, 60)}",
        ),
        [tag("p", part) for part in _CASE_LISTS.split(short(gate_words(decision), 4000))],
        (words := range_note(decision)) and note(words),
        command(step["command"]) if step and step["command"] else None,
        others and fold("Its other rules", tag("ul", others)),
    )


def changes(decision: DecisionJson, page: PageData) -> Html | None:
    """The cases whose rate moved, the worst first."""
    if not decision["baseline"]:
        return None
    _, rows = case_table(decision, len(decision["cases"]))
    if not rows:
        return section("What changed", "Every case failed as often as it did in the baseline.")
    ids = {row[0] for row in rows[:_CHANGES_SHOWN]}
    cases = {case["id"]: case for case in decision["cases"] if case["id"] in ids}
    failures = {
        row.id: page.overview.first(row, FAILED) for row in page.overview.rows if row.id in ids
    }
    scale = Scale()
    body: list[list[Content]] = [
        [
            [short(id), " ", notes and tag("span.badge", notes)],
            before,
            now,
            _move(scale, cases[id]),
            page.link(failures.get(id), "Read a failure"),
        ]
        for id, before, now, notes in rows[:_CHANGES_SHOWN]
    ]
    lead = (
        "Each case's failure rate, before and now. Small moves happen by chance: "
        "a case is marked as regressed or improved only when chance is an unlikely cause."
    )
    return section(
        "What changed",
        lead,
        legend(("ring", "baseline"), ("dot.worse", "now")),
        table(["Case", "Failed before", "Failed now", scale.axis(), ""], body),
        the_rest(len(rows), _CHANGES_SHOWN),
    )


def means(decision: DecisionJson) -> Html | None:
    if not (rows := mean_rows(decision)):
        return None
    lead = (
        "Over the cases that both runs have, each counting equally, failed trials included. "
        "A range that includes 0 shows no change."
    )
    return section("Cost, time and scores", lead, table(MEAN_HEADS, rows, "words"))


def differences(comparison: DecisionJson) -> Html | None:
    if not is_comparison(comparison):
        return None
    found = comparison["differences"]
    if not found:
        return section("What differs", "No recorded setting differs between the two runs.")
    rows = [
        [short(item["key"], 80), *differing_parts(item["baseline"], item["candidate"])]
        for item in found[:_MOST_DIFFERENCES]
    ]
    return section(
        "What differs",
        "The recorded settings that aren't the same in the two runs.",
        table(["Setting", "Baseline", "Candidate"], rows, "words"),
        the_rest(len(found), _MOST_DIFFERENCES),
    )


def _move(scale: Scale, case: GatedCase) -> Html | None:
    before, now = case["baseline"], case["candidate"]
    if not (before and before["valid"] and now and now["valid"]):
        return None
    return scale.move(before["failed"] / before["valid"], now["failed"] / now["valid"])
