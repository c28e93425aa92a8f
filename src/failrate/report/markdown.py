"""A summary or a gate's decision in Markdown, short enough for a pull request's comment."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterator, Mapping, Sequence

from failrate.analysis.shapes.gate import ComparisonJson, DecisionJson, is_comparison
from failrate.analysis.shapes.history import HistoryJson
from failrate.analysis.shapes.summary import (
    CauseGroup,
    Rates,
    ReportJson,
    SummaryJson,
    SystemsJson,
    is_advisory,
)
from failrate.redaction import redact
from failrate.report.words.figures import as_lines, figure_rows
from failrate.report.words.gate import case_table, differing_parts, other_rules, range_note
from failrate.report.words.history import RUN_HEADS, change_lines, run_rows
from failrate.report.words.means import MEAN_HEADS, mean_rows
from failrate.report.words.release import chance_of, pair_rows, release_rows
from failrate.report.words.summary import (
    behaviour,
    cause_name,
    failed_of,
    failure_range,
    high_severity_words,
    mean_failure,
    shared_warnings,
    warnings_of,
)
from failrate.report.words.variants import LEAD, findings, ranking_table
from failrate.text import clip, inert, percent

_MOST_ROWS = 25
_MOST_SYSTEMS_IN_FULL = 3
_MARKS = {"pass": "✅", "fail": "❌", "inconclusive": "❔"}

# Whatever could start markup, a link or maths. An underscore inside a word can't.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_MENTION = re.compile(r"(?<!\w)@")


def render_markdown(summary: ReportJson | None = None, decision: DecisionJson | None = None) -> str:
    blocks = list(_decision(decision)) if decision is not None else []
    warnings = warnings_of(decision)
    if summary is not None and "systems" in summary:
        blocks += _variants(summary) if "ranking" in summary else _systems(summary["systems"])
    elif summary is not None:
        blocks += _summary(summary, summary["experiment_id"])
        warnings = warnings_of(decision, summary)
    blocks += _warnings(warnings)
    blocks += map(_text, _read_as(summary, decision))
    return "\n\n".join(blocks) + "\n"


def _read_as(summary: ReportJson | None, decision: DecisionJson | None) -> list[str]:
    runs = [decision["baseline"], decision["candidate"]] if decision else []
    lines = [line for run in runs if run for line in run.get("read_as", ())]
    if summary is not None:
        systems = summary["systems"].values() if "systems" in summary else [summary]
        lines += [line for each in systems for line in each.get("read_as", ())]
    return list(dict.fromkeys(lines))


def history_markdown(history: HistoryJson) -> str:
    blocks = ["## failrate history", _text(history["sentence"])]
    if changes := history["changes"][-_MOST_ROWS:]:
        told = (" ".join(change_lines(history, change)).replace("`", "") for change in changes)
        blocks.append("\n".join(f"- {_text(change, 2000)}" for change in told))
    blocks.append(_table(RUN_HEADS, run_rows(history, _MOST_ROWS)))
    blocks += _warnings([warning["message"] for warning in history["warnings"]])
    return "\n\n".join(blocks) + "\n"


def _text(value: object, limit: int = 300) -> str:
    """Escape a user's or a model's text, so that it can't link, format, mention or end a cell."""
    line = _MARKUP.sub(r"\\\g<0>", clip(inert(redact(str(value))), limit))
    line = line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MENTION.sub("@&#8288;", line)


def _table(heads: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [map(_text, heads), ["---"] * len(heads), *(map(_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _code(command: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
    return f"{fence}sh\n{inert(redact(command))}\n{fence}"


def _decision(decision: DecisionJson, variant: str | None = None) -> Iterator[str]:
    outcome, name = decision["outcome"], variant or decision["candidate"]["experiment_id"]
    yield f"## {_MARKS[outcome]} failrate gate: {outcome} ({_text(name)})"
    yield _text(decision["sentence"], 4000)
    if note := range_note(decision):
        yield _text(note)
    if step := decision["next"]:
        commands = step["baseline_command"], step["command"]
        yield from (_code(command) for command in commands if command and len(command) < 4000)
    if rules := other_rules(decision, _MOST_ROWS):
        yield "\n".join(f"- Also ({rule['outcome']}): {_text(rule['reason'])}." for rule in rules)
    runs = {"baseline": decision["baseline"], "candidate": decision["candidate"]}
    yield _table(
        ["Run", "source", "cases", "valid trials", "failed", "unmeasured"],
        [
            [name, run["path"], run["cases"], run["valid"], run["failed"], run["unmeasured"]]
            for name, run in runs.items()
            if run
        ],
    )
    if means := mean_rows(decision):
        yield _table(MEAN_HEADS, means)
    heads, rows = case_table(decision, _MOST_ROWS)
    if rows:
        yield _table(heads, rows)
    if is_comparison(decision):
        yield from _comparison(decision)


def _comparison(comparison: ComparisonJson) -> Iterator[str]:
    pairs = pair_rows(comparison["release"]["baseline"], comparison["release"]["candidate"])
    yield _table(["Release table", "baseline", "candidate"], pairs[:_MOST_ROWS])
    if found := comparison["differences"]:
        yield _table(
            ["What differs", "baseline", "candidate"],
            [
                [item["key"], *differing_parts(item["baseline"], item["candidate"])]
                for item in found[:_MOST_ROWS]
            ],
        )


def _rates(title: str, blocks: Mapping[str, Rates]) -> str:
    heads = [title, "failed", "invalid", "failure rate", "these cases (95%)", "similar cases (95%)"]
    rows = [
        [
            name,
            failed_of(block["trials"]),
            f"{block['trials']['invalid']:,}",
            percent(block["failure_rate"]),
            failure_range(block["success"]["these_cases"]),
            failure_range(block["success"]["similar_cases"]),
        ]
        for name, block in blocks.items()
    ]
    means = [percent(mean_failure(block)) for block in blocks.values()]
    if means != [row[3] for row in rows]:  # The ranges are about the mean.
        heads.insert(4, "if each case counts equally")
        rows = [[*row[:4], mean, *row[4:]] for row, mean in zip(rows, means, strict=True)]
    return _table(heads, rows)


def _summary(summary: SummaryJson, name: str) -> Iterator[str]:
    yield f"## failrate: {_text(name)}"
    yield _text(summary["claim"], 2000)
    yield "\n".join(f"- {_text(line, 600)}" for line in as_lines(figure_rows(summary)))
    if violations := high_severity_words(summary):
        yield f"**{_text(violations)}**"
    yield _rates("Conditions", {"plain": summary, **summary["perturbations"]})
    ks = [k for k, score in summary["pass_hat_k"].items() if score and k != "1"]
    if ks:
        rows = [
            [label, *(chance_of(s["estimate"], s["these_cases"]) for k in ks if (s := scores[k]))]
            for label, scores in (
                ("all pass (pass^k)", summary["pass_hat_k"]),
                ("any passes (pass@k)", summary["pass_at_k"]),
            )
        ]
        yield _table(["In k tries", *ks], rows)
    yield _table(["Release table", ""], release_rows(summary["release"])[:_MOST_ROWS])
    troubled = [case for case in summary["cases"] if case["state"] != "passing"]
    if worst := heapq.nlargest(_MOST_ROWS, troubled, key=lambda case: case["failure_rate"] or 1):
        title = "Worst cases" + (f" (of {len(troubled):,})" if len(troubled) > len(worst) else "")
        rows = [
            [
                case["id"] + " (advisory)" * is_advisory(case),
                failed_of(case),
                f"{case['invalid']:,}",
                failure_range(case["interval"]),
                case["state"],
            ]
            for case in worst
        ]
        yield _table([title, "failed", "invalid", "failure rate (95%)", "state"], rows)
    causes: dict[str, Sequence[CauseGroup]] = {
        "Why trials failed": summary["failure_groups"][:10],
        "Why trials were invalid": summary["invalid_reasons"][:10],
    }
    for title, groups in causes.items():
        if groups:
            rows = [
                [
                    ": ".join(filter(None, [cause_name(group), behaviour(group, groups)])) or "-",
                    f"{group['count']:,}",
                    group["reasons"][0]["reason"] or "-",
                ]
                for group in groups
            ]
            yield _table([title, "trials", "commonest reason"], rows)


def _systems(systems: Mapping[str, SummaryJson]) -> Iterator[str]:
    yield f"## failrate: {len(systems):,} systems"
    yield _rates("System", systems)
    if len(systems) <= _MOST_SYSTEMS_IN_FULL:
        for name, summary in systems.items():
            yield from _summary(summary, name)
            yield from _warnings(warnings_of(summary))
    else:
        yield from _warnings(shared_warnings(systems))


def _variants(report: SystemsJson) -> Iterator[str]:
    yield f"## failrate: {len(report['systems']):,} variants"
    yield LEAD
    yield _table(*ranking_table(report))
    yield "\n".join(f"- {_text(line, 2000)}" for line in findings(report))
    yield from _warnings(shared_warnings(report["systems"]))
    for name, decision in report.get("gates", {}).items():
        yield from _decision(decision, name)
        said = warnings_of(report["systems"][name])
        yield from _warnings([each for each in warnings_of(decision) if each not in said])


def _warnings(messages: Sequence[str]) -> Iterator[str]:
    lines = [f"- **Warning:** {_text(message, 600)}" for message in messages[:_MOST_ROWS]]
    if len(messages) > _MOST_ROWS:
        lines.append(f"- {len(messages) - _MOST_ROWS:,} more warnings are in the JSON.")
    if lines:
        yield "\n".join(lines)
