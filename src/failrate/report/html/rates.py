"""Failure rates set side by side: of two runs, of systems, or of parts of a suite."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from failrate.analysis.shapes.summary import Rates, SummaryJson, blocks_of
from failrate.report.html.markup import Content, Html, short, tag
from failrate.report.html.parts import MOST_FOLDED, note, section, table
from failrate.report.html.strips import Scale
from failrate.report.words.figures import caveat_lines
from failrate.report.words.summary import as_failure, failed_of, failure_range, mean_failure
from failrate.text import percent

RANGES = (
    "The rate is the mean over cases. The ranges say where it would lie, with 95% confidence, "
    "on many more runs of these cases and on other cases like them."
)


def rates_table(title: str, blocks: Sequence[tuple[Content, Rates]], total: int = 0) -> Html:
    scale = Scale.fitting(as_failure(block["success"]["these_cases"]) for _, block in blocks)
    rows = [
        [
            name,
            failed_of(block["trials"]),
            f"{block['trials']['invalid']:,}" if block["trials"]["invalid"] else "",
            percent(mean_failure(block)),
            scale.range(mean_failure(block), as_failure(block["success"]["these_cases"])),
            failure_range(block["success"]["these_cases"]),
            failure_range(block["success"]["similar_cases"]),
        ]
        for name, block in blocks
    ]
    heads = [title, "Failed", "Invalid", "Rate", scale.axis(), "These cases", "Cases like them"]
    return table(heads, rows, total=total)


def both_runs(baseline: SummaryJson, candidate: SummaryJson) -> Html:
    before, now = blocks_of(baseline), blocks_of(candidate)
    rows: list[tuple[Content, Rates]] = [
        ([label, " ", name and tag("span.badge", f"under {short(name, 60)}")], blocks[name])
        for name in {**now, **before}
        for label, blocks in (("Before", before), ("Now", now))
        if name in blocks
    ]
    caveats = [
        note(f"{label}. {' '.join(lines)}")
        for label, summary in (("Before", baseline), ("Now", candidate))
        if (lines := caveat_lines(summary))
    ]
    return section("Each run by itself", RANGES, rates_table("Run", rows), caveats)


def slices(summary: SummaryJson) -> Iterator[Html]:
    for key, parts in summary["slices"].items():
        worst = sorted(parts, key=lambda part: -(mean_failure(part) or 0))[:MOST_FOLDED]
        named = [
            (f"{short(part['value'] or '(none)')} ({part['cases']:,})", part) for part in worst
        ]
        name = short(key, 60)
        yield section(f"By {name}", RANGES, rates_table(f"{name} (cases)", named, len(parts)))
