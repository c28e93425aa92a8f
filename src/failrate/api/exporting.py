"""Write a source's trials, its cases, its baseline or a sheet for labelling."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from failrate.analysis.counts import count_trials
from failrate.analysis.figures import Figures
from failrate.analysis.run_warnings import run_warnings
from failrate.analysis.shapes.common import HasWarnings
from failrate.api.load import only_source
from failrate.errors import BadInput
from failrate.exporters.baseline import baseline_of, baseline_text
from failrate.exporters.trials import trial_rows
from failrate.files.cases import RESULT_COLUMNS
from failrate.files.tables.writing import format_for, replacing, write_table
from failrate.importers.exported import COLUMNS
from failrate.jsondata import JsonObject
from failrate.records import Source
from failrate.redaction import redact_json
from failrate.store.folder import MANIFEST, RECORDS, SUMMARY, is_run_folder

_CASE_KEYS = (
    *("input", "turns", "user", "expected", "tags", "metadata", "weight", "advisory", "trials"),
    *("max_failure_rate", "rewordings", "checks"),
)


class ExportJson(HasWarnings):
    """The JSON of `failrate export`."""

    out: str
    what: str
    rows: int
    incomplete: str | None  # Why the run is incomplete, if it is.


def export_to(
    sources: Sequence[Source],
    out: Path,
    what: str | None = None,
    sample: int | None = None,
    seed: int | None = None,
) -> ExportJson:
    """Write the file `out`. Without `what`, a `.json` gets the baseline, and others the trials."""
    format = format_for(out)
    what = what or ("baseline" if format == "json" else "trials")
    _check_target(sources, out, what)
    warnings = dict.fromkeys(notice for source in sources for notice in run_warnings(source))
    if what == "baseline":
        if format != "json":
            raise BadInput("a baseline is a JSON file.", "End its name with .json.", file=out)
        baseline = redact_json(baseline_of(only_source(sources), warnings))
        with replacing(out) as draft:
            draft.write_bytes(baseline_text(baseline))
        count = len(baseline["cases"])
    else:
        columns, rows = _table(sources, what, format, sample, seed)
        count = write_table(out, columns, map(redact_json, rows))
    return {
        "out": str(out),
        "what": what,
        "rows": count,
        "incomplete": next(filter(None, (source.incomplete for source in sources)), None),
        "warnings": [notice.to_dict() for notice in warnings],
    }


def _check_target(sources: Sequence[Source], out: Path, what: str) -> None:
    in_a_run = out.name in (SUMMARY, MANIFEST, RECORDS) and is_run_folder(out.parent)
    being_read = {Path(part.path).resolve() for each in sources for part in each.parts or [each]}
    if in_a_run or out.resolve() in being_read:
        cause = "--out would overwrite a run's own file, or one that is being read."
        raise BadInput(cause, "Choose another name.", file=out)
    if what == "labels" and out.exists():
        cause = "it exists, and may hold labels that someone wrote."
        raise BadInput(cause, "Choose another name, or delete it first.", file=out)


def _table(
    sources: Sequence[Source], what: str, format: str, sample: int | None, seed: int | None
) -> tuple[Sequence[str], Iterable[JsonObject]]:
    if what == "trials":
        for_sheet = format == "xlsx"
        return COLUMNS, (row for each in sources for row in trial_rows(each, for_sheet=for_sheet))
    if what == "labels":
        from failrate.api.labelling import labelling_rows

        rows = labelling_rows(only_source(sources), sample, seed)
        return list(rows[0]), rows
    rows = [row for source in sources for row in _case_rows(source)]
    used = {key for row in rows for key in row}
    optional = [key for key in (*_CASE_KEYS, "system") if key in used]
    return ["id", *optional, *RESULT_COLUMNS, "state"], rows


def _case_rows(source: Source) -> Iterator[JsonObject]:
    """Each case as a case file would hold it, and how its plain trials went."""
    counts = count_trials(source)
    plain = [tally for tally in counts.values() if tally.perturbation is None]
    for result in Figures(source, counts).cases(plain)["cases"]:
        case = source.cases.get(result["id"], {})
        low, high = result["interval"] or (None, None)
        figures = {**result, "success_low": low, "success_high": high}
        yield {
            "id": result["id"],
            **{key: case[key] for key in _CASE_KEYS if key in case},
            **({"system": source.system} if source.system else {}),
            **{key: figures[key] for key in (*RESULT_COLUMNS, "state")},
        }
