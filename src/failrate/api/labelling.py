"""The sheet on which people label a sample of trials: draw it, and read it back."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

from failrate.analysis.counts import trial_number
from failrate.analysis.judges.calibration import Label, calibrate_source, was_judged
from failrate.analysis.shapes.judges import CalibrationJson
from failrate.api.load import SourceLike, load, only_source
from failrate.api.result import Result
from failrate.checks.builtin import names_of
from failrate.checks.judge.prompt import evidence_shown
from failrate.errors import BadInput
from failrate.experiment.case import Case, Evidence
from failrate.experiment.templates import Template
from failrate.files.tables import Table, read_table
from failrate.files.tables.cells import (
    column_key,
    is_blank,
    read_number,
    read_truth,
    read_whole,
    trim,
    undo_defuse,
    word,
)
from failrate.jsondata import Json, JsonObject, as_list, as_text, digest
from failrate.records import Record, Source
from failrate.text import clip

SAMPLE = 100

_TRIAL = ("trial_id", "trial")
_LABEL = ("label", "human_label", "human")
_SAYS_PASSED = ("passed", "pass", "success", "correct")
_SAYS_FAILED = ("failure", "failed", "fail")
_MAYBE_THE_JUDGES = ("verdict", *_SAYS_PASSED, *_SAYS_FAILED)
_NOTE = ("note", "notes", "comment")
_ALWAYS = ("trial_id", "case_id", "output", "label", "note")
_UNSURE = {"unsure", "unclear", "skip", "skipped", "unknown"}
_FAILURE_IN_WORDS = {
    **dict.fromkeys(["pass", "passed", "passing", "p", "ok", "good", "correct", "success"], False),
    **dict.fromkeys(["✓", "✔", "✅"], False),
    **dict.fromkeys(["fail", "failed", "failing", "f", "failure", "bad", "wrong"], True),
    **dict.fromkeys(["incorrect", "✗", "✘", "❌"], True),
}


class Calibration(Result[CalibrationJson]):
    """What `failrate calibrate --json` prints."""


def calibrate(run: SourceLike, labels: str | PathLike[str], **options: Any) -> Calibration:
    """Compare a run's verdicts with a sheet of labels, and correct its failure rate.

    The options are those of `load`, such as `measurement`. If the labels can't tell the judge
    from chance, `refused` says so, and there is no corrected rate.
    """
    if not isinstance(labels, (str, PathLike)):
        raise BadInput(f"`labels` can't be a {type(labels).__name__}.", "Give the sheet's path.")
    source = only_source(load(run, **options).sources)
    return Calibration(calibrate_source(source, read_labels(Path(labels), source)))


def labelling_rows(
    source: Source, sample: int | None = None, seed: int | None = None
) -> list[JsonObject]:
    """A simple random sample of the judged trials, in random order, with no hint of a verdict.

    Drawing by verdict would bias the sensitivity. With one seed, a larger sample begins with
    the smaller one, so labels can be added to.
    """
    judged = ((number, record) for number, record in _numbered(source) if was_judged(record))
    drawn = heapq.nsmallest(sample or SAMPLE, judged, key=lambda pair: digest([seed or 0, pair[0]]))
    if not drawn:
        cause = "no trial has a verdict from the checks, so there is nothing to label."
        raise BadInput(cause, "`failrate show --invalid` says why.", file=source.path)
    rows = [_row(source, number, record) for number, record in drawn]
    names = dict.fromkeys(name for row in rows for name in row)
    used = [name for name in names if name in _ALWAYS or any(r[name] is not None for r in rows)]
    return [{name: row[name] for name in used} for row in rows]


def _row(source: Source, number: int, record: Record) -> JsonObject:
    case = source.cases.get(record.case_id, {})
    evidence = Evidence.stored(Case(record.case_id, case.get("input")), record.evidence)
    shown = evidence_shown(evidence)
    state_alone = evidence.changes is None
    return {
        "trial_id": number,
        "case_id": record.case_id,
        "input": evidence.input,
        "expected": case.get("expected"),
        "metadata": case.get("metadata") or None,
        "turns": evidence.turns,
        "events": shown.get("events"),
        "before": evidence.before if state_alone else None,
        "after": evidence.after if state_alone else None,
        "changes": evidence.changes,
        "output": evidence.output,
        "label": None,
        "note": None,
        "guidance": _guidance(source, case),
        "run_id": _mark(source),
    }


def _guidance(source: Source, case: JsonObject) -> str:
    """What a labeller is asked: the same as the judge was."""
    spec = source.spec
    checks = [*as_list(spec.get("checks")), *as_list(case.get("checks"))]
    judges = [check["judge"] for check in checks if isinstance(check, dict) and "judge" in check]
    rubrics = [each for judge in judges for each in as_list(judge.get("rubric"))]
    criteria = [_filled(rubric, case) for rubric in rubrics]
    parts = ["Label it pass or fail."]
    if definition := spec.get("failure_definition"):
        parts.append(f"A failure: {definition}")
    if criteria:
        parts.append(f"Rubric: {' / '.join(criteria)}")
    return " ".join(parts)


def _filled(rubric: Json, case: JsonObject) -> str:
    """A criterion as the judge read it, with the case's values in it."""
    if isinstance(rubric, dict):  # YAML reads `- Tone: polite` as a mapping.
        rubric = ", ".join(f"{name}: {words}" for name, words in rubric.items())
    known = {field.name: case[field.name] for field in fields(Case) if field.name in case}
    known.setdefault("input", case.get("turns"))
    try:
        return as_text(Template(rubric).render(**names_of(Case(**{"id": "", **known})))).strip()
    except BadInput:  # A table or a baseline may keep too little of the case.
        return as_text(rubric)


def _mark(source: Source) -> str | None:
    """The run's id, behind letters so that no spreadsheet takes it for a number."""
    run_id = source.manifest.get("run_id")
    return f"run-{run_id}" if run_id else None


def _numbered(source: Source) -> Iterator[tuple[int, Record]]:
    if source.parts:
        cause = "labels name the trials of one run, and this pools several."
        raise BadInput(cause, "Give one run at a time.", file=source.path)
    for position, record in enumerate(source.read(), 1):
        yield trial_number(record, position), record


def read_labels(path: Path, source: Source) -> dict[int, Label]:
    """Labels by trial number. A row that is left blank, or marked `unsure`, has none."""
    known = (*_TRIAL, *_LABEL, *_MAYBE_THE_JUDGES, *_NOTE, *_ALWAYS, "input", "repeat")
    table = read_table(path, known)
    rows = list(table.rows())  # JSON Lines shows all its columns only once it has been read.
    sheet = _Sheet(table)
    entries = [entry for line, cells in rows if (entry := sheet.read(line, cells))]
    if not entries:
        raise table.error("no trial is labelled.", "Write pass or fail in the `label` column.")
    wanted = {entry.key for entry in entries}
    found = {
        key: (number, record.case_id)
        for number, record in _numbered(source)
        if (key := number if sheet.trial is not None else _slot(record)) in wanted
    }
    labels: dict[int, Label] = {}
    for entry in entries:
        number = _match(entry, found.get(entry.key), source, table)
        if labels.setdefault(number, entry.label).failure != entry.label.failure:
            cause = f"trial {number} is labelled both pass and fail."
            raise table.error(cause, "Settle on one label, and delete the other.", entry.line)
    return labels


def _slot(record: Record) -> tuple[str, int | None] | None:
    return None if record.perturbation_id else (record.case_id, record.repeat)


@dataclass(frozen=True)
class _Entry:
    key: int | tuple[str, int | None] | None
    case_id: str
    mark: str
    label: Label
    line: int | None


def _match(entry: _Entry, found: tuple[int, str] | None, source: Source, table: Table) -> int:
    """Trial numbers are alike in every run, so a sheet from another would fit silently."""
    mark = _mark(source)
    if entry.mark.startswith("run-") and mark and entry.mark != mark:
        cause = f"this row was drawn from another run than {source.path}."
    elif found is None:
        cause = f"{source.path} has no such trial as this row names."
    elif entry.case_id and entry.mark != mark and not _same_id(entry.case_id, found[1]):
        cause = f"trial {found[0]} is of the case `{found[1]}`, not `{clip(entry.case_id, 60)}`."
    else:
        return found[0]
    raise table.error(cause, "Give the run that the sheet was exported from.", entry.line)


def _same_id(typed: str, id: str) -> bool:
    """A spreadsheet may have turned 007 into 7."""
    number = read_number(typed)
    return word(typed) == word(id) or (number is not None and number == read_number(id))


class _Sheet:
    """Which column is which."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.trial = self._first(*_TRIAL)
        self._case, self._repeat = self._first("case_id", "case"), self._first("repeat")
        self._note, self._mark = self._first(*_NOTE), self._first("run_id")
        self._label = self._first(*_LABEL, *_MAYBE_THE_JUDGES)
        has_slots = self._case is not None and self._repeat is not None
        if self._label is None or (self.trial is None and not has_slots):
            missing = "label" if self._label is None else "trial_id"
            raise table.error(
                f"there is no column `{missing}` among {table.names()}.",
                "Start from the sheet that `failrate export RUN --what labels` writes.",
            )
        self._heading = column_key(table.columns[self._label])
        doubtful = self._heading in _MAYBE_THE_JUDGES
        if len(twins := table.find(*(_MAYBE_THE_JUDGES if doubtful else [self._heading]))) > 1:
            raise table.error(f"both {table.names(twins)} hold labels.", "Keep one of them.")
        if doubtful and table.find("planned_trials"):
            raise table.error(
                f"this is an export of trials, so `{self._heading}` holds the run's own verdicts.",
                "Put the labels under `label`, or start from `failrate export RUN --what labels`.",
            )

    def _first(self, *names: str) -> int | None:
        return next(iter(self._table.find(*names)), None)

    def read(self, line: int | None, cells: list[Json]) -> _Entry | None:
        def text(column: int | None) -> str:
            value = cells[column] if column is not None and column < len(cells) else None
            return "" if value is None else undo_defuse(trim(as_text(value)))

        said = text(self._label)
        if is_blank(said) or word(said) in _UNSURE:
            return None
        label = Label(self._failure(said, line), clip(text(self._note), 500) or None)
        typed = text(self._repeat if self.trial is None else self.trial)
        if (number := read_whole(typed)) is None:
            cause = f"this row names no trial: `{clip(typed, 40)}` is not a whole number."
            raise self._table.error(cause, "Restore it from the exported sheet.", line)
        key = (text(self._case), number) if self.trial is None else number
        return _Entry(key, text(self._case), word(text(self._mark)), label, line)

    def _failure(self, said: str, line: int | None) -> bool:
        failure, truth = _FAILURE_IN_WORDS.get(word(said)), read_truth(said)
        if self._heading in _SAYS_PASSED and truth is not None:
            return not truth
        # Under `failed`, an F or a tick could mean either.
        if self._heading in _SAYS_FAILED and len(word(said)) == 1 and not said.isdigit():
            failure, truth = None, {"y": True, "n": False}.get(word(said))
        if failure is not None:
            return failure
        if self._heading in _SAYS_FAILED and truth is not None:
            return truth
        remedy = "Write pass or fail, or leave it blank."
        if truth is not None:
            remedy += " For yes/no or 1/0, name the column `passed` or `failed` to say which."
        raise self._table.error(f"the label `{clip(said, 40)}` isn't pass or fail.", remedy, line)
