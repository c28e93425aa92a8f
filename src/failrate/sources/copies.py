"""Find the sources that hold the same trials as another, in another form, and leave them out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path

from failrate.jsondata import as_text
from failrate.records import Source

_TABLES = ("csv", "tsv", "xlsx", "json", "jsonl")


def one_form_each(sources: list[Source]) -> list[Source]:
    """Without the copies. The source that stands for each gets a warning that names it."""
    if len(sources) == 1:
        return sources
    sources = _without_parts(sources)
    sources = _best_of_each(sources, lambda s: s.manifest.get("imported", {}).get("execution"))
    if len({source.format for source in sources if source.format in _TABLES}) > 1:
        sources = _best_of_each(sources, _rows, across_formats=True)
    return sources


def _without_parts(sources: list[Source]) -> list[Source]:
    """A job's results hold those of the trials in its folder, which a `**` pattern names too."""
    jobs = {
        (source.format, Path(source.path).resolve().parent): source
        for source in sources
        if source.manifest.get("imported", {}).get("whole_folder")
    }
    kept = []
    for source in sources:
        is_part = source.manifest.get("imported", {}).get("whole_folder") is False
        folders = Path(source.path).resolve().parents[1:] if is_part else ()
        if job := next(filter(None, (jobs.get((source.format, f)) for f in folders)), None):
            said = f"The files of single trials that {job.path} holds are counted only once."
            job.notify("duplicate_source", said)
        else:
            kept.append(source)
    return kept


def _best_of_each(
    sources: list[Source], run_of: Callable[[Source], Hashable], *, across_formats: bool = False
) -> list[Source]:
    runs: dict[Hashable, list[Source]] = defaultdict(list)
    for source in sources:
        if (run := run_of(source)) is not None:
            runs[run].append(source)
    left_out: set[int] = set()
    for forms in (forms for forms in runs.values() if len(forms) > 1):
        best = max(forms, key=_merit)
        for other in forms:
            # The same file twice is found later, by its bytes.
            if other.path == best.path or (across_formats and other.format == best.format):
                continue
            left_out.add(id(other))
            best.notify(
                "duplicate_source",
                f"{other.path} holds the same run as {best.path}, which is counted only once, "
                "with the latter's verdicts.",
            )
    return [source for source in sources if id(source) not in left_out]


def _merit(source: Source) -> tuple[bool, str, bool, bool, bool]:
    """The best is finished, retried last, scored, scored again and has an id, in that order."""
    return (
        not source.incomplete,
        source.manifest.get("imported", {}).get("created") or "",
        any(record.valid for record in source.read()),
        Path(source.path).stem.endswith("-scored"),
        bool(source.manifest.get("run_id")),
    )


def _rows(source: Source) -> Hashable:
    """What a table's trials are, in any order and format.

    Two real runs can give the same bare verdicts. So without times, the files' names must match.
    """
    if source.format not in _TABLES:
        return None
    total, timed = 0, False
    for record in source.read():
        times = record.execution.get("started_at"), record.execution.get("duration_s")
        output = as_text(record.evidence.get("output") or "")
        total += hash((record.condition_id, record.failed, output, *times))
        timed = timed or any(times)
    return source.system, total, timed or Path(source.path).resolve().with_suffix("")
