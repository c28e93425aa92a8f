"""A run against its baseline: before and now, and what changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from failrate.analysis.shapes.gate import DecisionJson, GatedCase, GatedRun, is_comparison
from failrate.report.html.charts import legend
from failrate.report.html.data.grid import FAILURES, rise_of
from failrate.report.html.headline import way_in
from failrate.report.html.markup import Content, Html, short, tag
from failrate.report.html.parts import MOST_FOLDED, PageData, note, section, table
from failrate.report.html.strips import Scale
from failrate.report.words.gate import case_rules, case_table, differing_parts
from failrate.report.words.means import MEAN_HEADS, mean_rows
from failrate.text import percent, plural

_CHANGES_SHOWN = 12
_COLOURED = ("regressed", "violation", "improved")


def before_and_now(decision: DecisionJson, page: PageData | None = None) -> Html | None:
    """The two failure rates that the gate compared. With a page, a link to its worst trial too."""
    if not (baseline := decision["baseline"]):
        return None
    rule = next((rule for rule in decision["rules"] if "baseline_success" in rule), None)
    runs = baseline, decision["candidate"]
    rates: list[float | None]
    if rule:
        rates = [1 - rule["baseline_success"], 1 - rule["candidate_success"]]
        perturbed = any(case["id"] != case["case_id"] for case in decision["cases"])
        cases = plural(rule["paired_cases"], "case")
        basis = f"Each rate is the mean over the {cases} that the gate compared."
        basis += " A case under a perturbation counts as one more." * perturbed
    else:
        basis = "The gate compared no case, so these are the rates over all of each run's trials."
        rates = [run["failed"] / run["valid"] if run["valid"] else None for run in runs]
    return tag(
        "div.before-and-now",
        _side("Before", "baseline", runs[0], rates[0]),
        _side("Now", "candidate", runs[1], rates[1]),
        way_in(page, page.overview.rows) if page else None,
        note(basis),
    )


def _side(when: str, role: str, run: GatedRun, rate: float | None) -> Html:
    figure = tag("p.rate", tag("strong", percent(rate)), " failed")
    return tag(
        "div",
        tag("p.question", tag("strong", when), f" ({role})"),
        figure if rate is not None else tag("p.rate.unknown", tag("strong", "No valid trial")),
        tag("p", " · ".join(short(name, 120) for name in (run["system"], run["path"]) if name)),
        note(
            f"{run['failed']:,} of all {plural(run['valid'], 'valid trial')} failed",
            f"; {invalid:,} invalid" if (invalid := run["attempted"] - run["valid"]) else None,
        ),
    )


def changes(decision: DecisionJson, page: PageData, variant: str = "") -> Iterator[Html]:
    """The cases that got worse, and then the others that changed."""
    cases, rules = {case["id"]: case for case in decision["cases"]}, case_rules(decision)
    whose = _whose(variant)
    worse: list[list[str]] = []
    others: list[list[str]] = []
    for row in case_table(decision, len(cases))[1]:
        blamed = any(rule["outcome"] == "fail" for rule in rules.get(row[0], []))
        (worse if blamed or rise_of(cases[row[0]]) > 0 else others).append(row)
    if worse:
        lead = (
            "Small rises happen by chance. "
            "A case is marked as regressed only when chance is an unlikely cause."
        )
        yield section(f"What got worse{whose}", lead, _changed_cases(worse, cases, page))
    else:
        lead = "No case that both runs measured failed more often than it did before."
        yield section(f"What got worse{whose}", lead)
    if others:
        yield section(f"What else changed{whose}", "", _changed_cases(others, cases, page))


def _whose(variant: str) -> str:
    return variant and f": {short(variant, 60)}"


def _changed_cases(
    rows: Sequence[Sequence[str]], cases: dict[str, GatedCase], page: PageData
) -> Content:
    listed, scale = {row.id: row for row in page.overview.rows}, Scale()
    body: list[list[Content]] = []
    for id, before, now, notes in rows[:MOST_FOLDED]:
        failure = page.overview.first(listed[id], *FAILURES) if id in listed else None
        body.append(
            [
                [short(id), [[" ", _badge(words)] for words in notes.split(", ") if words]],
                before if cases[id]["baseline"] else "not run",
                now if cases[id]["candidate"] else "not run",
                _move(scale, cases[id]),
                page.link(failure, "Read a failure"),
            ]
        )
    heads = ["Case", "Failed before", "Failed now", scale.axis(), ""]
    key = legend(("ring", "before"), ("dot", "now")) if any(row[3] for row in body) else None
    return [key, table(heads, body, shown=_CHANGES_SHOWN, total=len(rows))]


def _badge(words: str) -> Html:
    return tag(f"span.badge.{words}" if words in _COLOURED else "span.badge", words)


def _move(scale: Scale, case: GatedCase) -> Html | None:
    before, now = case["baseline"], case["candidate"]
    if not (before and before["valid"] and now and now["valid"]):
        return None
    return scale.move(before["failed"] / before["valid"], now["failed"] / now["valid"])


def means(decision: DecisionJson, variant: str = "") -> Html | None:
    if not (rows := mean_rows(decision, len(decision["means"]))):
        return None
    lead = (
        "Over the cases that both runs have, each counting equally, failed trials included. "
        "If a range includes 0, the change may be chance."
    )
    heads = [MEAN_HEADS[0], "Before", "Now", *MEAN_HEADS[3:]]
    return section(
        f"Cost, time and scores{_whose(variant)}", lead, table(heads, rows, "figures.noted")
    )


def differences(comparison: DecisionJson) -> Html | None:
    if not is_comparison(comparison):
        return None
    if not (found := comparison["differences"]):
        return section("Settings that differ", "No recorded setting differs between the two runs.")
    rows = [
        [short(item["key"], 80), *differing_parts(item["baseline"], item["candidate"])]
        for item in found[:MOST_FOLDED]
    ]
    listed = table(["Setting", "Before", "Now"], rows, "words", total=len(found))
    return section("Settings that differ", "", listed)
