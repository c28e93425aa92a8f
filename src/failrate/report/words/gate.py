"""Which cases a gate's report shows, and in what words, whatever the format."""

from __future__ import annotations

from failrate.analysis.gate.finding import rate_seen
from failrate.analysis.shapes.gate import DecisionJson, GatedCase, GatedCounts, RuleJson
from failrate.jsondata import as_text
from failrate.redaction import redact
from failrate.report.words.summary import failed_of
from failrate.text import clip, percent

_CHANGES = ("regressed", "missing", "improved", "new")
_VALUE_LENGTH = 70
_CONTEXT = 20


def case_rules(decision: DecisionJson) -> dict[str, list[RuleJson]]:
    """The rules that are about one case, by its id."""
    found: dict[str, list[RuleJson]] = {}
    for rule in decision["rules"]:
        if "case" in rule:
            found.setdefault(rule["case"], []).append(rule)
    return found


def case_table(decision: DecisionJson, most: int) -> tuple[list[str], list[list[str]]]:
    """Heads and rows for the cases that deserve a look, the worst first.

    Against a baseline those are the cases whose rate moved, and otherwise those that failed.
    """
    rules = case_rules(decision)
    ranked = []
    for case in decision["cases"]:
        notes = _notes(case, rules.get(case["id"], []))
        fall = _rate(case["candidate"]) - _rate(case["baseline"])
        if notes or fall:
            blamed = any(rule["outcome"] == "fail" for rule in rules.get(case["id"], []))
            order = _CHANGES.index(case["change"]) if case["change"] in _CHANGES else len(_CHANGES)
            words = ", ".join([*notes, *["advisory"] * case["advisory"]])
            before = [_failed(case["baseline"])] if decision["baseline"] else []
            cells = [case["id"], *before, _failed(case["candidate"]), words]
            ranked.append(((not blamed, order, -fall), cells))
    ranked.sort(key=lambda item: item[0])
    title = "Case" if len(ranked) <= most else f"Case (first {most} of {len(ranked):,})"
    heads = ["failed before", "failed now"] if decision["baseline"] else ["failed"]
    return [title, *heads, ""], [cells for _, cells in ranked[:most]]


def _notes(case: GatedCase, rules: list[RuleJson]) -> list[str]:
    notes: list[str] = [case["change"]] if case["change"] in _CHANGES else []
    for rule in rules:
        if rule["kind"] == "constraint":
            notes.append("violation")
        elif rule["outcome"] != "pass":
            notes.append("over its limit" if rule["outcome"] == "fail" else "limit undecided")
    if case["candidate"] and case["candidate"]["unmeasured"]:
        notes.append(f"{case['candidate']['unmeasured']:,} unmeasured")
    return list(dict.fromkeys(notes))


def _rate(counts: GatedCounts | None) -> float:
    return counts["failed"] / counts["valid"] if counts and counts["valid"] else 0.0


def _failed(counts: GatedCounts | None) -> str:
    return failed_of(counts) if counts else "-"


def other_rules(decision: DecisionJson, most: int) -> list[RuleJson]:
    """The rules that the sentence leaves out, since their outcome isn't the gate's."""
    others = [rule for rule in decision["rules"] if rule["outcome"] != decision["outcome"]]
    return [rule for rule in others if "case" not in rule][:most]


def sentence_without_rate(decision: DecisionJson) -> str:
    """The gate's sentence, for a place where the failure rate has just been given."""
    sentence = decision["sentence"]
    for rule in decision["rules"]:
        if rule["kind"] == "limit" and "failed" in rule:
            seen = rate_seen(rule["estimate"], rule["failed"], rule["valid"])
            sentence = sentence.replace(f"the failure rate {seen}", "the failure rate ", 1)
    return sentence


def range_note(decision: DecisionJson) -> str:
    """The statistics behind the sentence, for a reader who wants them."""
    notes = []
    for rule in decision["rules"]:
        if rule["kind"] == "baseline" and "p_value" in rule:
            p_value = "p < 1e-100" if rule["p_value"] < 1e-100 else f"p = {rule['p_value']:.2g}"
            notes.append(f"The test for a fall from the baseline gave {p_value}.")
        elif rule["kind"] == "limit" and rule.get("interval") and rule["limit"]:
            notes.append(
                f"The gate's bounds on the failure rate are one-sided, at "
                f"{percent(1 - rule['pass_level'])} confidence, so they differ from a report's "
                "95% range."
            )
    return " ".join(notes)


def differing_parts(before: object, after: object) -> tuple[str, str]:
    """Two values in brief. Long ones, such as prompts, are shown from where they part."""
    old, new = ("(none)" if item is None else redact(as_text(item)) for item in (before, after))
    unlike = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    start = next(unlike, min(len(old), len(new))) - _CONTEXT
    if start > 0 and max(len(old), len(new)) > _VALUE_LENGTH:
        old, new = f"…{old[start:]}", f"…{new[start:]}"
    return clip(old, _VALUE_LENGTH), clip(new, _VALUE_LENGTH)
