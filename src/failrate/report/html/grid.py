"""The grid of cases by repeats. A script draws it from data; a table stands in until then."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from failrate.analysis.shapes.summary import blocks_of, is_advisory
from failrate.jsondata import Json, JsonObject, as_text, mapping
from failrate.records import Source
from failrate.redaction import redact
from failrate.report.html.data.grid import FAILED, INVALID, Cell, Row
from failrate.report.html.data.overview import Overview
from failrate.report.html.markup import Html, prose, script_json, short, tag
from failrate.report.html.parts import BASELINE, MOST_LISTED, PageData, note, section, table
from failrate.report.html.strips import Scale
from failrate.report.words.summary import as_argument, as_failure, failed_of, failure_range
from failrate.text import inert, plural

_MOST_TAGS = 12
_OPENING = 100


def grid(page: PageData, baseline: PageData | None = None) -> Html | None:
    rows = page.overview.rows
    if not rows:
        return None
    earlier = {row.id: row for row in baseline.overview.rows} if baseline else {}
    data = {
        "sides": [_source_data(each) for each in (baseline, page) if each],
        "rows": [
            {
                **_heading(row, page.overview.source),
                "lines": [_line(earlier.get(row.id)), _line(row)] if baseline else [_line(row)],
            }
            for row in rows
        ],
    }
    order = "Those that got worse come first" if baseline else "The worst come first"
    return section(
        "Cases",
        f"{order}. Each square is one trial: open it to read what happened.",
        [note(prose(words)) for each in (baseline, page) if each for words in _limits(each)],
        tag(
            "div.grid",
            _stand_in(rows),
            tag("script", Html(script_json(data).decode()), type="application/json"),
        ),
        id=f"{page.prefix}cases",
    )


def _source_data(page: PageData) -> JsonObject:
    source = page.overview.source
    words = ["failrate", "show", *dict.fromkeys(as_argument(leaf.path) for leaf in source.leaves)]
    if page.system_flag and source.system:
        words.append(f"--system={source.system}")
    if name := source.manifest.get("measurement"):
        words.append(f"--measurement={name}")
    command = inert(redact(shlex.join(words)))
    return {"prefix": page.prefix, "label": inert(short(page.label)), "command": command}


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
        "state": row.figures["state"],
        "tags": list(dict.fromkeys(inert(short(as_text(each), 40)) for each in tags)),
    }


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


def _line(row: Row | None) -> JsonObject | None:
    if row is None:
        return None
    case = row.figures
    return {
        "failed": failed_of(case),
        "invalid": case["invalid"],
        "rate": case["failure_rate"],
        "interval": as_failure(case["interval"]),
        "range": case["interval"] and failure_range(case["interval"]),
        "cells": _cells(row.cells),
        "later": _cells(row.later),
        "unlisted": case["valid"] + case["invalid"] - len(row.cells),
    }


def _cells(cells: Sequence[Cell]) -> str:
    """Such as `P1 F2`: short, since a grid may hold a hundred thousand."""
    return " ".join(f"{cell.outcome}{cell.key}" for cell in cells)


def _limits(page: PageData) -> Iterator[str]:
    overview = page.overview
    whose = f" of the {page.label.lower()}" if page.label and not page.system_flag else ""
    if len(overview.trials) < overview.attempted:
        yield (
            f"This page holds a sample of {len(overview.trials):,} of the "
            f"{plural(overview.attempted, 'trial')}{whose}, "
            f"failures first{_failures_held(overview)}. "
            "The figures count every trial, and `failrate show` reads any of them."
        )
    if len(overview.rows) < overview.conditions and page.label != BASELINE:
        yield f"The grid lists the worst {len(overview.rows):,} of {overview.conditions:,} cases."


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
            row.figures["state"],
            failed_of(row.figures),
            f"{row.figures['invalid']:,}",
            scale.range(row.figures["failure_rate"], as_failure(row.figures["interval"])),
            failure_range(row.figures["interval"]),
        ]
        for row in rows[:MOST_LISTED]
    ]
    heads = ["Case", "State", "Failed", "Invalid", scale.axis(), "Failure rate (95%)"]
    words = "The grid and its trials need scripts. Download this file and open it in a browser."
    return tag("div.stand-in", note(words), table(heads, body))
