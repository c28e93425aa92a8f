"""A gate's outcome, with its sentence and its next step."""

from __future__ import annotations

import re

from failrate.analysis.shapes.gate import DecisionJson
from failrate.report.html.markup import Content, Html, prose, short, tag
from failrate.report.html.parts import MOST_LISTED, command, fold, note
from failrate.report.words.gate import other_rules, range_note

GATE_TITLES = {
    "pass": "The gate passed",
    "fail": "The gate failed",
    "inconclusive": "The gate can't decide",
}
_MARKS = {"pass": "P", "fail": "F", "inconclusive": "I"}
_CASE_LISTS = re.compile(r"(?<=\.) (?=(?:Regressed|Improved|New|Missing): )")


def gate_words(decision: DecisionJson) -> str:
    """The sentence, less the outcome with which it opens."""
    words = decision["sentence"].partition(": ")[2]
    return f"{words[:1].upper()}{words[1:]}" if words.startswith(("the ", "no ")) else words


def verdict(decision: DecisionJson, variant: str | None = None, figures: Content = None) -> Html:
    """`figures` go between the outcome and its reasons."""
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
        figures,
        [tag("p", prose(part)) for part in _CASE_LISTS.split(short(gate_words(decision), 4000))],
        (words := range_note(decision)) and note(words),
        command(step["command"]) if step and step["command"] else None,
        others and fold("The gate's other rules", tag("ul", others)),
    )
