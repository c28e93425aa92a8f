"""Inspect: a log as `.eval` or as JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from failrate.errors import BadInput
from failrate.files.tables.cells import read_number, read_whole
from failrate.files.tables.datafile import DataFile
from failrate.importers import inspect_archive
from failrate.importers.fields import amount, checked, error, present, text, total
from failrate.importers.options import ImportOptions
from failrate.importers.scores import choose_scorer, fails, read_score, rewarded
from failrate.importers.spool import Spool
from failrate.importers.transcript import content_of, events_of
from failrate.importers.trials import Trials
from failrate.jsondata import Json, JsonObject, as_text, dig, mapping, objects
from failrate.records import Record, Source, Stage, outcome_record
from failrate.text import clip, plural

_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_GRADERS_FAULT = ("grader_failed", "scoring_failed", "excluded")
# These say how requests were sent, and not what was asked.
_NOT_SETTINGS = re.compile(r"retries|timeout|connections|^cache|^batch|^seed$")
_ATTACHMENT = re.compile(r"(?:attachment|tc)://(\w+)")
_KEPT = ("id", "epoch", "target", "scores", "error", "invalidation", "limit", "model_usage")
_TIMES = ("started_at", "total_time", "working_time")


def recognises(file: DataFile) -> bool:
    if file.kind == "zip":
        return inspect_archive.is_log(file.archive)
    about = mapping(dig(file.document, "eval")) if file.kind == "json" else {}
    return "task" in about or "model" in about


def read(file: DataFile, options: ImportOptions) -> list[Source]:
    zipped = file.kind == "zip"
    header = inspect_archive.header_of(file.archive) if zipped else file.document
    samples = inspect_archive.samples_of(file.archive) if zipped else _listed(header)
    trials = _trials(file.path, "inspect-eval" if zipped else "inspect-json", header)
    # Which scorer decides is known only when every sample has been seen.
    waiting, scorers, count = Spool(), {}, 0
    for count, item in enumerate(samples, 1):
        sample = checked(item, file.path, f"sample {count}", "id")
        scorers.update(dict.fromkeys(_scores(sample)))
        waiting.put(_essentials(sample))
    if not count and header.get("status") == "success":
        cause = "this log holds no samples."
        raise BadInput(cause, "Run Inspect without --no-log-samples.", file=file.path)
    scorer = choose_scorer(scorers, options.scorer or _headline(header, scorers), file.path)
    partial, cached = 0, 0
    retried: list[str] = []
    for sample in map(waiting.get, range(count)):
        score = mapping(_scores(sample).get(scorer or ""))
        partial += score.get("value") == "P"
        cached += sample["cached"]
        retried += sample["retried"]
        number, failed = _graded(sample, score, options, file.path)
        record = _record(sample, score, failed, trials.system)
        record.measurement["checks"] = rewarded(
            number, failed, record.reason, crashed=record.crashed, name=scorer or "score"
        )
        trials.add(record, input=sample["input"], expected=sample["target"])
    _warn(trials, cached, retried)
    _finish(trials, header, scorer, partial, options)
    return [trials.source()]


def _listed(log: JsonObject) -> Iterator[Json]:
    samples = log.get("samples")
    return iter(samples if isinstance(samples, list) else [])


def _trials(path: Path, format: str, header: JsonObject) -> Trials:
    about = mapping(header.get("eval"))
    task = text(about.get("task")) or path.stem
    config = mapping(dig(header, "plan", "config")) | mapping(about.get("model_generate_config"))
    steps = objects(dig(header, "plan", "steps"))
    settings = _settings(config) | present(
        solvers=[step.get("solver") for step in steps],
        solver_args=[args for step in steps if (args := _settings(step.get("params_passed")))],
        model_args=_settings(about.get("model_args")),
        task_version=about.get("task_version") or None,
        task_args=about.get("task_args"),
    )
    trials = Trials(path, format, task, text(about.get("model")), settings, task)
    trials.run_id, created = text(about.get("task_id")), text(about.get("created"))
    trials.facts = {"execution": trials.run_id, "created": created}
    trials.commit = text(dig(about, "revision", "commit"))
    return trials


def _settings(given: Json) -> JsonObject:
    return present(**{k: v for k, v in mapping(given).items() if not _NOT_SETTINGS.search(k)})


def _scores(sample: JsonObject) -> JsonObject:
    """By scorer. A scorer whose value is a mapping counts as one scorer for each key."""
    given = mapping(sample.get("scores")) or present(score=sample.get("score"))
    scores: JsonObject = {}
    for name, score in given.items():
        if isinstance(value := dig(score, "value"), dict):
            scores |= {f"{name}.{key}": {**score, "value": part} for key, part in value.items()}
        else:
            scores[name] = score
    # Such a scorer gives a single NaN for a sample that it couldn't score.
    return {
        name: score
        for name, score in scores.items()
        if dig(score, "value") not in ("NaN", None) or len(scores) == 1
    }


def _headline(header: JsonObject, scorers: dict[str, None]) -> str | None:
    """The scorer that the task itself declared to be the one that counts."""
    declared = mapping(dig(header, "eval", "headline_metric"))
    names = [text(declared.get("scorer")), text(declared.get("score"))]
    return next((name for name in names if name in scorers), None)


def _essentials(sample: JsonObject) -> JsonObject:
    attachments = mapping(sample.get("attachments"))

    def resolve(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: resolve(item) for key, item in value.items()}
        if isinstance(value, list):
            return [resolve(item) for item in value]
        found = _ATTACHMENT.fullmatch(value) if isinstance(value, str) else None
        return attachments.get(found[1], value) if found else value

    given = resolve(sample.get("input"))
    reply = dig(sample, "output", "choices", 0, "message", "content")
    return {
        **{key: sample.get(key) for key in (*_KEPT, *_TIMES, "score")},
        # Messages get a new id in every run, which would make equal inputs look different.
        "input": [
            {"role": message.get("role"), "content": content_of(message.get("content"))}
            for message in objects(given)
        ]
        or given,
        "output": content_of(resolve(dig(sample, "output", "completion") or reply)),
        "events": events_of(resolve(sample.get("messages"))),
        "retried": [as_text(each.get("message")) for each in objects(sample.get("error_retries"))],
        **_from_events(objects(sample.get("events"))),
    }


def _from_events(events: list[JsonObject]) -> JsonObject:
    """Whether a reply came from the cache, and whether the sample's error was a scorer's."""
    scoring = cached = False
    scorer_raised = None
    for event in events:
        kind = event.get("event")
        if kind in ("span_begin", "step") and event.get("type") == "scorer":
            scoring = True
        elif kind == "model" and not scoring:
            cached = cached or event.get("cache") == "read"
        elif kind == "error" and scorer_raised is None:
            scorer_raised = scoring
    return {"cached": cached, "scorer_raised": bool(scorer_raised)}


def _warn(trials: Trials, cached: int, retried: list[str]) -> None:
    if cached:
        trials.notify(
            "cached",
            f"{cached:,} of {trials.attempts.total():,} samples used cached replies, and aren't "
            "fresh trials. They are counted, but repeat an earlier run. Run without `cache`.",
        )
    if retried:
        trials.notify(
            "retried",
            f"Inspect retried after {plural(len(retried), 'error')} (retry_on_error), such as "
            f"{clip(retried[0], 80)}. Only each sample's last attempt is counted, so the failure "
            "rate is too low if those were the system's own crashes.",
        )


def _graded(
    sample: JsonObject, score: JsonObject, options: ImportOptions, path: Path
) -> tuple[float | None, bool | None]:
    """The sample's score, and whether it failed."""
    if sample["invalidation"] or _was_cancelled(sample):
        return None, None
    value = score.get("value")
    what = f"the score of sample {as_text(sample['id'])}"
    letter = _LETTERS.get(value) if isinstance(value, str) else None
    number = read_score(value, path, what) if letter is None else letter
    if number is None or score.get("reason") in _GRADERS_FAULT:
        return None, True if sample["error"] and not sample["scorer_raised"] else None
    if letter is not None and options.threshold is None:
        return number, letter < 1
    return number, fails(number, options.threshold, path, what)


def _was_cancelled(sample: JsonObject) -> bool:
    return as_text(dig(sample, "error", "message")).startswith("CancelledError")


def _record(sample: JsonObject, score: JsonObject, failed: bool | None, model: Json) -> Record:
    crash = sample["error"] and text(dig(sample["error"], "message") or sample["error"])
    kind = re.match(r"\w+(?=\()", crash or "")
    limit = text(dig(sample, "limit", "type"))
    if sample["invalidation"]:
        reason = (
            f"marked invalid in Inspect: {dig(sample, 'invalidation', 'reason') or 'no reason'}"
        )
    elif failed is None:
        reason = crash or text(score.get("explanation") or score.get("reason")) or "it has no score"
    else:
        scored = f"scored {as_text(score.get('value'))}"
        reason = crash or (f"{scored} at its {limit} limit" if limit else scored)
    epoch = read_whole(sample["epoch"])
    seconds = amount(sample["working_time"])
    problem = error(kind[0] if kind else "error", crash, dig(sample, "error", "traceback"))
    return outcome_record(
        as_text(sample["id"]),
        failed,
        repeat=epoch - 1 if epoch else None,
        reason=None if failed is False else reason,
        stage=Stage.INTERRUPTED if _was_cancelled(sample) else Stage.MEASURE,
        evidence=present(
            **{key: sample[key] for key in ("input", "output", "events")},
            score=present(**{key: score.get(key) for key in ("value", "answer", "explanation")}),
        ),
        started_at=text(sample["started_at"]),
        duration_s=amount(sample["total_time"]) if seconds is None else seconds,
        error=problem if crash and (failed is None or not sample["scorer_raised"]) else None,
        observed={"cached": True} if sample["cached"] else None,
        usage=_usage(mapping(sample["model_usage"]), model),
    )


def _usage(by_model: JsonObject, model: str | None) -> JsonObject:
    """Any other model that a sample called is usually its grader."""
    used = objects([by_model[model]] if model in by_model else list(by_model.values()))
    inputs = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")
    costs = [cost for usage in used if (cost := amount(usage.get("total_cost"))) is not None]
    return present(
        input_tokens=total(usage.get(key) for usage in used for key in inputs),
        output_tokens=total(usage.get("output_tokens") for usage in used),
        cached_tokens=total(usage.get("input_tokens_cache_read") for usage in used),
        cost=sum(costs) if costs else None,
    )


def _finish(
    trials: Trials, header: JsonObject, scorer: str | None, partial: int, options: ImportOptions
) -> None:
    if (status := header.get("status")) not in ("success", None):
        trials.incomplete = f"Inspect's run didn't finish (its status is {as_text(status)})"
    ids = dig(header, "eval", "dataset", "sample_ids")
    epochs = read_whole(dig(header, "eval", "config", "epochs"))
    cases = map(as_text, ids) if isinstance(ids, list) else trials.cases
    trials.planned = dict.fromkeys(cases, epochs or 1)
    causes = []
    if trials.crashed:
        causes.append(
            f"it leaves out {plural(trials.crashed, 'sample')} that ended in an error, which we "
            "count as failures (--errors invalid leaves them out)"
        )
    if partial:
        causes.append(f"it gives half credit to {plural(partial, 'sample')} scored P")
    if options.threshold is not None:
        causes.append("it averages the scores, where we apply --threshold")
    names = (scorer, (scorer or "").partition(".")[2])
    scores = [s for s in objects(dig(header, "results", "scores")) if s.get("name") in names]
    score = next((s for s in scores if s.get("reducer") in (None, "mean")), dig(scores, 0))
    if (reducer := dig(score, "reducer")) not in (None, "mean"):
        causes.append(f"it reduces each sample's epochs by {as_text(reducer)}")
    metric = dig(score, "metrics", "accuracy") or dig(score, "metrics", "mean")
    why = "; ".join(causes) or "it averages each sample's scored epochs first"
    trials.compare_with("Inspect", read_number(dig(metric, "value")), why)
