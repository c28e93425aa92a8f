"""pydantic-evals: an `EvaluationReport` saved as JSON."""

from __future__ import annotations

from pathlib import Path

from failrate.files.tables.cells import read_whole
from failrate.files.tables.datafile import DataFile
from failrate.importers.fields import amount, error, present, rows_of, text
from failrate.importers.options import ImportOptions
from failrate.importers.scores import (
    choose_scorer,
    fails,
    read_score,
    scored,
    undeciding,
    verdict_of,
)
from failrate.importers.trials import Trials
from failrate.jsondata import JsonObject, as_text, dig, digest, mapping, objects
from failrate.records import Record, Source, outcome_record
from failrate.text import clip, listing

_RESULTS = ("assertions", "scores", "labels")


def recognises(file: DataFile) -> bool:
    report = mapping(file.document) if file.kind == "json" else {}
    graded, crashed = mapping(dig(report, "cases", 0)), mapping(dig(report, "failures", 0))
    return {"assertions", "task_duration"} <= graded.keys() or (
        "cases" in report and "error_stacktrace" in crashed
    )


def read(file: DataFile, options: ImportOptions) -> list[Source]:
    report, path = file.document, file.path
    rows = list(rows_of(report["cases"], path, "name"))
    dataset, name = text(report.get("dataset_name")), text(report.get("name"))
    settings = present(metadata=report.get("experiment_metadata"))
    trials = Trials(path, "pydantic-evals", dataset or path.stem, name, settings, dataset)
    crashes = list(rows_of(report.get("failures") or [], path, "name"))
    timings = [row.get("task_duration") for row in rows]
    trials.run_id = digest(timings) if any(timings) else None
    names = {kind: _names(rows, kind) for kind in _RESULTS}
    deciding = names["assertions"]
    if options.scorer:
        everything = [name for kind in _RESULTS for name in names[kind]]
        deciding = [choose_scorer(everything, options.scorer, path) or ""]
    elif options.threshold is not None or not deciding:
        deciding = deciding + names["scores"]
    elif unused := [f"`{clip(name, 40)}`" for name in names["scores"] + names["labels"]]:
        trials.notify(
            "scores_unused",
            f"Only the assertions decide whether a trial passed, and not {listing(unused)}. "
            "To count scores too, give the lowest that passes with --threshold.",
        )
    records = [_record(row, deciding, options, path) for row in rows]
    for row, record in zip(rows + crashes, records + list(map(_crash, crashes)), strict=True):
        described = {"input": row.get("inputs"), "expected": row.get("expected_output")}
        trials.add(record, **described, metadata=mapping(row.get("metadata")))
    return [trials.source()]


def _names(rows: list[JsonObject], kind: str) -> list[str]:
    return list({name: None for row in rows for name in mapping(row.get(kind))})


def _case_id(row: JsonObject) -> str:
    """A repeat's own name ends in `[2/5]`."""
    return as_text(row.get("source_case_name") or row["name"])


def _record(row: JsonObject, deciding: list[str], options: ImportOptions, path: Path) -> Record:
    checks, others = [], []
    for kind in _RESULTS:
        for name, result in mapping(row.get(kind)).items():
            value, reason = dig(result, "value"), text(dig(result, "reason"))
            what = f"`{clip(name, 40)}` of {clip(as_text(row['name']), 60)}"
            if name in deciding:
                score = read_score(value, path, what)
                threshold = options.threshold if kind == "scores" else None
                failed = None if score is None else fails(score, threshold, path, what)
                checks.append(scored(name, score if kind == "scores" else None, failed, reason))
            elif kind == "scores" and (score := read_score(value, path, what)) is not None:
                others.append(undeciding(name, score))
    # An evaluator that raised might have failed the trial, unless another one alone decides.
    if not (options.scorer and checks):
        checks += [
            scored(as_text(broken.get("name")), None, None, text(broken.get("error_message")))
            for broken in objects(row.get("evaluator_failures"))
        ]
    failed, reason = verdict_of(checks)
    used = mapping(row.get("metrics"))
    return outcome_record(
        _case_id(row),
        failed,
        reason=reason,
        checks=checks + others,
        evidence=present(input=row.get("inputs"), output=row.get("output")),
        duration_s=amount(row.get("task_duration")),
        usage=present(
            input_tokens=read_whole(used.get("input_tokens")),
            output_tokens=read_whole(used.get("output_tokens")),
            cost=amount(used.get("cost")),
        ),
    )


def _crash(row: JsonObject) -> Record:
    message = text(row.get("error_message")) or "error"
    kind = message.partition(":")[0]
    return outcome_record(
        _case_id(row),
        True,
        reason=message,
        evidence=present(input=row.get("inputs")),
        error=error(kind if kind.isidentifier() else "error", message, row.get("error_stacktrace")),
    )
