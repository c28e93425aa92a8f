"""The table of importers, and the choice of the one that recognises a file's content."""

from __future__ import annotations

from typing import Protocol

from failrate.errors import BadInput
from failrate.files.tables.datafile import DataFile
from failrate.files.tables.table import OwnOutput
from failrate.files.text import encoding_notices
from failrate.importers import (
    baseline,
    deepeval,
    harbor,
    human_eval,
    inspect_log,
    junit,
    lm_eval,
    promptfoo,
    pydantic_evals,
    tau2,
    tau_bench,
    terminal_bench,
)
from failrate.importers.options import ImportOptions
from failrate.importers.table import importer as table
from failrate.importers.table.columns import VERDICTS
from failrate.records import Source
from failrate.store.record_file import open_record_file


class Importer(Protocol):
    def recognises(self, file: DataFile) -> bool: ...

    def read(self, file: DataFile, options: ImportOptions) -> list[Source]: ...


_TOOLS: tuple[Importer, ...] = (baseline, inspect_log, junit, promptfoo, tau2, harbor)
# These files are also plain tables, and are read as such when the user names a column.
_TABLE_LIKE: tuple[Importer, ...] = (
    *(tau_bench, terminal_bench, human_eval),
    *(pydantic_evals, deepeval, lm_eval),
)
_WITH_OWN_FOLDER: tuple[Importer, ...] = (tau2, harbor, terminal_bench)


def import_file(file: DataFile, options: ImportOptions) -> list[Source]:
    """One source for each system in the file."""
    if file.first_object.get("kind") == "failrate-history":
        cause = "it is a history of runs, which holds no trials."
        raise OwnOutput(cause, "Read it with `failrate history`.", file=file.path)
    if _holds_records(file):
        return [open_record_file(file.path)]
    importers = _TOOLS if options.columns else _TOOLS + _TABLE_LIKE
    importer = next((each for each in importers if each.recognises(file)), table)
    sources = importer.read(file, options)
    if not sources:
        raise BadInput("it holds no trials.", "Check the step that wrote it.", file=file.path)
    for notice in encoding_notices(file.path, file.encoding):
        for source in sources:
            source.notify(notice.code, notice.message)
    return sources


def speaks_for_its_folder(file: DataFile) -> bool:
    """Whether the files around this one are only pieces of it, which would count twice."""
    return any(importer.recognises(file) for importer in _WITH_OWN_FOLDER)


def _holds_records(file: DataFile) -> bool:
    first = file.first_object
    measured = "measurement" in first or "execution_metadata" in first
    unmeasured = first.get("status") == "invalid" and not first.keys() & set(VERDICTS)
    return "condition_id" in first and (measured or unmeasured)
