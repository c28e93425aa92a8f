"""The grid of cases by repeats. A script draws it from data; a table stands in until then."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from failrate.analysis.shapes.gate import DecisionJson, GatedCounts
from failrate.analysis.shapes.summary import CaseRow, blocks_of, is_advisory
from failrate.jsondata import Json, JsonObject, as_text, mapping
from failrate.records import Source
from failrate.redaction import redact
from failrate.report.html.data.grid import (
    FAILED,
    HIGH_VIOLATION,
    INVALID,
    PASSED,
    VIOLATION,
    Cell,
    Row,
)
from failrate.report.html.data.overview import Overview
from failrate.report.html.markup import Html, prose, script_json, short, tag
from failrate.report.html.parts import BASELINE, MOST_LISTED, PageData, note, section, table
from failrate.report.html.strips import Scale
from failrate.report.words.summary import as_failure, failed_of, failure_range
from failrate.text import as_argument, inert, plural

_MOST_TAGS = 12
_OPENING = 100
_SIGNS = {VIOLATION: "!", HIGH_VIOLATION: "!!"}


def grid(
    page: PageData, decision: DecisionJson | None = None, baseline: PageData | None = None
) -> Html | None:
    """Under a decision against a baseline, a row has two lines. `baseline` adds their trials."""
    overview = page.overview
    if not overview.rows:
        return None
    compared = decision is not None and decision["baseline"] is not None
    ids = {row.id for row in overview.rows}
    gated = (
        {case["id"]: case for case in decision["cases"] if case["id"] in ids} if decision else {}
    )
    earlier = {row.id: row for row in baseline.overview.rows} if baseline else {}
    rows = []
    for row in overview.rows:
        case, lines = gated.get(row.id), [_line(row, overview)]
        if baseline:
            lines.insert(0, _line(earlier.get(row.id), baseline.overview))
        elif compared:
            lines.insert(0, _counted(case["baseline"]) if case and case["baseline"] else None)
        change = case["change"] if case else None
        rows.append({**_heading(row, overview.source), "change": change, "lines": lines})
    sides = [baseline and _source_data(baseline)] * compared + [_source_data(page)]
    data = {"sides": sides, "rows": rows, "leftOut": _rows_left_out(overview)}
    lead = "Those that got worse come first." if compared else "The worst come first."
    if not overview.counts_only:
        lead += " Each square is one trial: open it to read what happened."
    return section(
        "Cases",
        lead,
        [note(prose(words)) for each in (baseline, page) if each for words in _limits(each)],
        tag(
            "div.grid",
            _stand_in(overview.rows),
            tag("script", Html(script_json(data).decode()), type="application/json"),
        ),
        id=f"{page.prefix}cases",
    )


def _source_data(page: PageData) -> JsonObject:
    """`show` is the command that reads its trials, and `folder` the run that `replay` takes."""
    source = page.overview.source
    words = ["failrate", "show", *dict.fromkeys(as_argument(leaf.path) for leaf in source.leaves)]
    if page.system_flag and source.system:
        words.append(f"--system={source.system}")
    if name := source.manifest.get("measurement"):
        words.append(f"--measurement={name}")
    replayable = source.format == "failrate" and source.can_be_replayed
    return {
        "prefix": page.prefix,
        "label": inert(short(page.label)),
        "show": inert(redact(shlex.join(words))),
        "folder": inert(redact(shlex.quote(as_argument(source.path)))) if replayable else None,
        "countsOnly": page.overview.counts_only,
        "currency": page.summary["cost"]["currency"],
    }


def _heading(row: Row, source: Source) -> JsonObject:
    case = source.cases.get(row.case_id) or {}
    tags, sent = case.get("tags") or [], case.get("input")
    tags = [*(tags if isinstance(tags, (list, tuple)) else [tags])][:_MOST_TAGS]
    if is_advisory(row.figures):
        tags.append("advisory")
    return {
        "case": _name(row.case_id),
        "perturbation": row.perturbation and _name(row.perturbation),
        "input": None if sent is None else _opening(sent),
        "state": _state(row),
        "tags": list(dict.fromkeys(inert(short(as_text(each), 40)) for each in tags)),
    }


def _state(row: Row) -> str:
    return "not run" if row.is_missing else row.figures["state"]


def _opening(sent: Json) -> str:
    """Enough of the input to know a case whose id is only a number."""
    messages = mapping(sent).get("messages", sent)
    if isinstance(messages, list) and messages:
        sent = mapping(messages[-1]).get("content") or sent
    parts = sent.values() if isinstance(sent, dict) else [sent]
    return inert(short(" · ".join(map(as_text, parts)), _OPENING))


def _name(id: str, limit: int = 240) -> str:
    """Cut from the middle, since the names of tests tend to differ at their ends."""
    id = inert(redact(id))
    return id if len(id) <= limit else f"{id[: limit // 3]}…{id[limit // 3 - limit :]}"


def _line(row: Row | None, overview: Overview) -> JsonObject | None:
    if row is None or row.is_missing:
        return None
    case = row.figures
    line = _counted(case)
    if not overview.counts_only:
        line["cells"], line["later"] = _cells(row.cells), _cells(row.later)
        line["unlisted"] = case["valid"] + case["invalid"] - len(row.cells)
    if row.perturbation and row.case_id in overview.plain_passes:
        line["plain"] = f"{PASSED}{overview.plain_passes[row.case_id]}"
    return line


def _counted(case: CaseRow | GatedCounts) -> JsonObject:
    """A line with no trials in it."""
    return {
        "failed": failed_of(case),
        "rate": case["failed"] / case["valid"] if case["valid"] else None,
        "interval": as_failure(case["interval"]),
        "range": case["interval"] and failure_range(case["interval"]),
    }


def _cells(cells: Sequence[Cell]) -> str:
    """Such as `P1 F2 F3!`: short, since a grid may hold a hundred thousand."""
    return " ".join(f"{cell.outcome}{cell.key}{_SIGNS.get(cell.kind, '')}" for cell in cells)


def _limits(page: PageData) -> Iterator[str]:
    overview = page.overview
    name = page.label.lower() if page.label and not page.system_flag else None
    if overview.counts_only:
        yield f"{f'The {name}' if name else 'This file'} holds counts only, and no trials to open."
    elif len(overview.trials) < overview.attempted:
        yield (
            f"This page holds a sample of {len(overview.trials):,} of the "
            f"{plural(overview.attempted, 'trial')}{f' of the {name}' if name else ''}, "
            f"failures first{_failures_held(overview)}. "
            "The figures count every trial, and `failrate show` reads any of them."
        )
    if (left_out := _rows_left_out(overview)) and page.label != BASELINE:
        listed = overview.conditions - left_out
        yield f"The grid lists the worst {listed:,} of {overview.conditions:,} cases."


def _rows_left_out(overview: Overview) -> int:
    return overview.conditions - sum(not row.is_missing for row in overview.rows)


def _failures_held(overview: Overview) -> str:
    trials = [block["trials"] for block in blocks_of(overview.summary).values()]
    total = sum(each["failed"] + each["invalid"] for each in trials)
    cells = (cell for row in overview.rows for cell in (*row.cells, *row.later))
    held = sum(cell.outcome in (FAILED, INVALID) and cell.key in overview.trials for cell in cells)
    if not total:
        return ""
    return f" ({'all' if held == total else f'{held:,} of the'} {total:,} failed or invalid)"


def _stand_in(rows: Sequence[Row]) -> Html:
    scale = Scale()
    body = [
        [
            _name(row.id),
            _state(row),
            failed_of(row.figures),
            f"{row.figures['invalid']:,}" if row.figures["invalid"] else "",
            scale.range(row.figures["failure_rate"], as_failure(row.figures["interval"])),
            failure_range(row.figures["interval"]),
        ]
        for row in rows[:MOST_LISTED]
    ]
    heads = ["Case", "State", "Failed", "Invalid", scale.axis(), "Failure rate (95%)"]
    words = "The grid and its trials need scripts. Download this file and open it in a browser."
    return tag("div.stand-in", note(words), table(heads, body))
