"""lm-evaluation-harness: a task's `samples_*.jsonl`, which `--log_samples` writes."""

from __future__ import annotations

import glob
import re
from pathlib import Path

from failrate.errors import BadInput
from failrate.files.tables.cells import read_whole
from failrate.files.tables.datafile import DataFile
from failrate.files.tables.table import OtherContent
from failrate.importers.fields import checked, present, text
from failrate.importers.options import ImportOptions
from failrate.importers.scores import choose_scorer, fails, read_score, scored
from failrate.importers.trials import Trials
from failrate.jsondata import Json, JsonObject, as_text, dig, mapping
from failrate.records import Source, outcome_record
from failrate.text import listing

_NAME = re.compile(r"(?:samples_(.+)|results)_(\d{4}-\d\d-\d\dT[\d.-]+)")
_NOT_METRICS = ("doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter")
_MODEL_KEYS = ("pretrained", "model", "path", "engine")
_NOT_SETTINGS = ("num_concurrent", "max_retries", "timeout", "batch_size", "device", "seed")


def recognises(file: DataFile) -> bool:
    keys = file.first_object.keys()
    return {"doc_id", "resps", "filtered_resps"} <= keys or {"results", "n-shot"} <= keys


def read(file: DataFile, options: ImportOptions) -> list[Source]:
    path, named = file.path, _NAME.fullmatch(file.path.stem)
    if "doc_id" not in file.first_object:
        raise _summary_only(path, named[2] if named else "")
    task = named[1] if named and named[1] else path.stem
    run = _results(path.with_name(f"results_{named[2]}.json")) if named else {}
    trials = _trials(path, run)
    if named:
        day, _, time = named[2].partition("T")
        trials.run_id, trials.facts["created"] = path.stem, f"{day}T{time.replace('-', ':')}"
    names = {name: None for _, row in file.objects() for name in _scores(mapping(row))}
    scorer = _scorer(list(names), options.scorer, path)
    if dig(run, "higher_is_better", task, scorer.rpartition(".")[2]) is False:
        cause = f"a lower `{scorer}` is better, so it can't have a lowest passing score."
        raise BadInput(cause, "Choose another metric with --scorer.", file=path)
    for line, item in file.objects():
        row = checked(item, path, "this sample", "doc_id", line=line)
        if scorer not in (scores := _scores(row)):
            continue
        what = f"`{scorer}` of document {as_text(row['doc_id'])}"
        score = read_score(scores[scorer], path, what)
        failed = None if score is None else fails(score, options.threshold, path, what)
        prompt = dig(row, "arguments", "gen_args_0", "arg_0") or dig(row, "arguments", 0, 0)
        reply = dig(row, "resps", 0, 0)
        check = scored(scorer, score, failed, "it has no score" if score is None else None)
        record = outcome_record(
            f"{task}/{as_text(row['doc_id'])}",
            failed,
            reason=check["reason"],
            checks=[check],
            evidence=present(
                input=prompt,
                output=reply if isinstance(reply, str) else row.get("filtered_resps"),
                score=present(answer=row.get("filtered_resps")),
            ),
        )
        trials.add(record, input=prompt, expected=row.get("target"), metadata={"task": task})
    planned = read_whole(dig(run, "n-samples", task, "effective")) or 0
    if (missing := planned - len(trials.cases)) > 0:
        trials.incomplete = f"{missing:,} of the task's {planned:,} documents aren't in the file"
    trials.notices.extend(file.notices)
    return [trials.source()]


def _summary_only(path: Path, stamp: str) -> OtherContent:
    found = sorted(path.parent.glob(f"samples_*{glob.escape(stamp)}.jsonl"))
    return OtherContent(
        "it is lm-eval's summary, which holds no trials.",
        f"Give its folder, or the samples beside it: {listing([each.name for each in found], 3)}."
        if found
        else "Run lm_eval with --log_samples, and give the samples_*.jsonl files that it writes.",
        file=path,
    )


def _results(path: Path) -> JsonObject:
    """The run's summary, which alone says what the model was."""
    return mapping(DataFile(path).document) if path.is_file() else {}


def _trials(path: Path, run: JsonObject) -> Trials:
    config = mapping(run.get("config"))
    arguments = config.get("model_args")
    if isinstance(arguments, str):
        arguments = dict(pair.partition("=")[::2] for pair in arguments.split(",") if pair)
    arguments = {key: v for key, v in mapping(arguments).items() if key not in _NOT_SETTINGS}
    name = next(filter(None, map(arguments.get, _MODEL_KEYS)), config.get("model"))
    settings = present(
        backend=config.get("model"),
        model_args=arguments,
        gen_kwargs=config.get("gen_kwargs"),
        shots={task: count for task, count in mapping(run.get("n-shot")).items() if count},
        system_instruction=run.get("system_instruction"),
        chat_template=run.get("chat_template_sha"),
    )
    trials = Trials(path, "lm-eval", "lm-eval", text(name), settings)
    if config.get("use_cache"):
        trials.notify(
            "cached", "lm-eval ran with --use_cache, so replies may be copies of an earlier run's."
        )
    return trials


def _scores(row: JsonObject) -> dict[str, Json]:
    """By `filter.metric`. Each filter gives the same replies a row of their own."""
    listed = row.get("metrics")
    if not isinstance(listed, list):
        listed = [key for key in row if key not in _NOT_METRICS and not key.endswith("_hash")]
    prefix = "" if row.get("filter") in (None, "none") else f"{as_text(row['filter'])}."
    return {prefix + name: row.get(name) for name in map(as_text, listed)}


def _scorer(names: list[str], wanted: str | None, path: Path) -> str:
    """`wanted` may be a list, for tasks that differ in their metrics, or `metric,filter`."""
    parts = (wanted or "").split(",")
    choices = [".".join(reversed(parts)), *parts]
    known = {part for name in names for part in (name, *name.split(".", 1))}
    choice = next((each for each in choices if each in known), wanted)
    return choose_scorer(names, choice, path) or ""
