"""HumanEval: the `*_results.jsonl` that its evaluation writes. Completions are never run."""

from __future__ import annotations

from failrate.files.tables.cells import read_whole
from failrate.files.tables.datafile import DataFile
from failrate.importers.fields import checked, present, text
from failrate.importers.options import ImportOptions
from failrate.importers.scores import fails, read_score
from failrate.importers.spool import Spool
from failrate.importers.trials import Trials
from failrate.jsondata import JsonObject, as_text, dig, mapping
from failrate.records import Record, Source, outcome_record


def recognises(file: DataFile) -> bool:
    return {"task_id", "completion", "result", "passed"} <= file.first_object.keys()


def read(file: DataFile, options: ImportOptions) -> list[Source]:
    systems: dict[str | None, Trials] = {}
    spool, system = Spool(), None
    for number, (line, item) in enumerate(file.objects(), 1):
        row = checked(item, file.path, f"result {number}", "task_id", line=line)
        system = text(row.get("model") or dig(row, "completion", "model")) or system
        if system not in systems:
            # Rows without a model, as when a request failed, go with the rows around them.
            unnamed = systems.pop(None, None)
            systems[system] = unnamed or Trials(file.path, "human-eval", "human-eval", spool=spool)
            systems[system].system = system
        what = f"`passed` in result {number}"
        score = read_score(row.get("passed"), file.path, what)
        failed = None if score is None else fails(score, options.threshold, file.path, what)
        systems[system].add(_record(row, failed))
    for trials in systems.values():
        trials.notices.extend(file.notices)
    return [trials.source() for trials in systems.values()]


def _record(row: JsonObject, failed: bool | None) -> Record:
    completion = row.get("completion")
    choice = dig(completion, "choices", 0)
    output = dig(choice, "text") or dig(choice, "message", "content") if choice else completion
    usage = mapping(dig(completion, "usage"))
    reason = (text(row.get("result")) or "failed").rstrip(": ")
    return outcome_record(
        as_text(row["task_id"]),
        failed,
        reason="it has no outcome" if failed is None else reason if failed else None,
        evidence={"output": output},
        usage=present(
            input_tokens=read_whole(usage.get("prompt_tokens")),
            output_tokens=read_whole(usage.get("completion_tokens")),
        ),
    )
