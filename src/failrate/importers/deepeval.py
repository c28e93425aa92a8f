"""DeepEval: a test run saved as JSON, in a results folder or under `.deepeval`."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path

from failrate.files.cases import id_from
from failrate.files.tables.cells import read_tags
from failrate.files.tables.datafile import DataFile
from failrate.files.tables.table import OtherContent
from failrate.importers.fields import amount, present, rows_of, text
from failrate.importers.options import ImportOptions
from failrate.importers.scores import choose_scorer, read_score, scored, undeciding, verdict_of
from failrate.importers.transcript import events_of, last_reply
from failrate.importers.trials import Trials
from failrate.jsondata import Json, JsonObject, as_text, dig, digest, mapping, objects
from failrate.records import Record, Source, outcome_record

_LISTS = ("testCases", "conversationalTestCases")
_STAMP = re.compile(r"(\d{4})(\d\d)(\d\d)_(\d\d)(\d\d)(\d\d)")
_NUMBERED = re.compile(r"(conversational_)?test_case_\d+")


def recognises(file: DataFile) -> bool:
    run = _run(file)
    marks = {"metricsScores", "testPassed", "conversationalTestCases"} & run.keys()
    return bool(marks and "testCases" in run) or "test_cases_lookup_map" in run


def _run(file: DataFile) -> JsonObject:
    document = mapping(file.document) if file.kind == "json" else {}
    return mapping(document.get("testRunData")) or document


def read(file: DataFile, options: ImportOptions) -> list[Source]:
    run, path = _run(file), file.path
    if "testCases" not in run:
        remedy = "Give `.latest_test_run.json` beside it, or a file from the results folder."
        raise OtherContent("it is DeepEval's cache, which holds no trials.", remedy, file=path)
    rows = [row for key in _LISTS for row in rows_of(run.get(key) or [], path)]
    settings = mapping(run.get("hyperparameters"))
    experiment = text(run.get("identifier")) or path.stem
    system = text(settings.get("model"))
    trials = Trials(path, "deepeval", experiment, system, present(hyperparameters=settings))
    timings = [row.get("runDuration") for row in rows]
    trials.run_id = digest(timings) if any(timings) else None
    if stamp := _STAMP.search(path.stem):
        trials.facts["created"] = "{}-{}-{}T{}:{}:{}".format(*stamp.groups())
    names = {as_text(m.get("name")): None for row in rows for m in objects(row.get("metricsData"))}
    scorer = options.scorer and choose_scorer(names, options.scorer, path)
    for row, case_id in zip(rows, _case_ids(rows), strict=True):
        trials.add(
            _record(case_id, row, scorer, options.threshold, path),
            input=_input(row),
            expected=row.get("expectedOutput") or row.get("expectedOutcome"),
            tags=read_tags(row.get("tags") or []),
        )
    if not scorer and options.threshold is None and (invalid := len(rows) - trials.valid):
        why = f"it gives a verdict to the {invalid:,} that its metrics couldn't score"
        trials.compare_with(
            "DeepEval", sum(r.get("success") is True for r in rows) / len(rows), why
        )
    return [trials.source()]


def _input(row: JsonObject) -> Json:
    said = (turn.get("content") for turn in objects(row.get("turns")) if turn.get("role") == "user")
    return row.get("input") or row.get("scenario") or next(said, None)


def _case_ids(rows: list[JsonObject]) -> list[str]:
    """A test's name or, where DeepEval only numbered it, its input. Equal tests are repeats."""
    keys = []
    meanings: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        name, given = text(row.get("name")), _input(row)
        if given is not None and (name is None or _NUMBERED.fullmatch(name)):
            name = id_from(given)
        test = digest([given, *map(row.get, ("expectedOutput", "expectedOutcome", "context"))])
        meanings[name or "test"].add(test)
        keys.append((name or "test", test))
    return [name if len(meanings[name]) == 1 else f"{name} #{test[:6]}" for name, test in keys]


def _record(
    case_id: str, row: JsonObject, scorer: str | None, threshold: float | None, path: Path
) -> Record:
    metrics = objects(row.get("metricsData"))
    checks = [_check(metric, threshold, path) for metric in metrics]
    deciding = [
        check
        for check, metric in zip(checks, metrics, strict=True)
        if (check["name"] == scorer if scorer else _decides(metric))
    ]
    failed, reason = verdict_of(deciding)
    if failed is False and row.get("success") is False and not scorer and threshold is None:
        # The metrics of a trace's steps count too, and are stored within the trace.
        failed, reason = True, "DeepEval marked it as failed"
    elif not metrics and row.get("trace") and not scorer and type(row.get("success")) is bool:
        failed, reason = not row["success"], None
    events = events_of(row.get("turns"))
    output = row.get("actualOutput") or last_reply(events)
    return outcome_record(
        case_id,
        failed,
        reason=reason,
        checks=[
            undeciding(each["name"], each["score"])
            if each["passed"] is None and "score" in each and each not in deciding
            else each
            for each in checks
        ],
        evidence=present(input=_input(row), output=output, events=events),
        # `runDuration` and `evaluationCost` are the metrics' own, and not the system's.
        duration_s=amount(row.get("completionTime")),
        usage=present(cost=amount(row.get("tokenCost"))),
    )


def _decides(metric: JsonObject) -> bool:
    """DeepEval doesn't count a metric that is marked as flaky, or that gives only a score."""
    return not metric.get("flaky") and (metric.get("success") is not None or "error" in metric)


def _check(metric: JsonObject, threshold: float | None, path: Path) -> JsonObject:
    name = as_text(metric.get("name"))
    if problem := text(metric.get("error")):
        return scored(name, None, None, problem)
    score, success = read_score(metric.get("score"), path, f"`{name}`"), dig(metric, "success")
    failed = None if success is None else not success
    if threshold is not None and score is not None:
        failed = score < threshold
    return scored(name, score, failed, text(metric.get("reason")))
