"""promptfoo: its JSON output (versions 1 to 3) and its JSON Lines output."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from failrate.files.tables.cells import read_number, read_whole
from failrate.files.tables.datafile import DataFile
from failrate.importers.fields import amount, checked, error, present, rows_of, text
from failrate.importers.options import ImportOptions
from failrate.importers.scores import choose_scorer, fails, read_score, scored
from failrate.importers.spool import Spool
from failrate.importers.trials import Trials
from failrate.jsondata import Json, JsonObject, as_text, dig, digest, mapping, objects
from failrate.records import Record, Source, outcome_record
from failrate.text import clip

_ERROR = 2
_LONGEST_ID = 80


def recognises(file: DataFile) -> bool:
    rows = _results(file)
    row = file.first_object if rows is None else mapping(dig(rows, 0))
    nested = isinstance(row.get("provider"), dict) or isinstance(row.get("testCase"), dict)
    tested = "success" in row and bool({"vars", "testCase", "promptIdx"} & row.keys())
    return (tested and (nested or rows is not None)) or (rows == [] and "evalId" in file.document)


def _results(file: DataFile) -> Json:
    results = dig(file.document, "results") if file.kind == "json" else None
    return results.get("results") if isinstance(results, dict) else results


def _rows(file: DataFile) -> Iterator[JsonObject]:
    if (rows := _results(file)) is not None:
        return rows_of(rows, file.path, "success")
    return (checked(row, file.path, "this row", "success", line=at) for at, row in file.objects())


def read(file: DataFile, options: ImportOptions) -> list[Source]:
    tests: dict[str, JsonObject] = {}
    columns: dict[tuple[str, ...], JsonObject] = {}
    row_ids: dict[tuple[str, ...], list[str]] = defaultdict(list)
    scorers: dict[str, None] = {}
    for row in _rows(file):
        test = _test(row)
        tests.setdefault(digest(test), test)
        columns.setdefault(column := _column(row), row)
        if row_id := text(row.get("id")):
            row_ids[column].append(f"{row_id} {row.get('latencyMs')} {row['success']}")
        scorers.update(dict.fromkeys(mapping(row.get("namedScores"))))
    scorer = options.scorer and choose_scorer(scorers, options.scorer, file.path)
    ids, systems = _case_ids(tests), _systems(file, columns)
    cached: Counter[tuple[str, ...]] = Counter()
    for number, row in enumerate(_rows(file), 1):
        test, column = _test(row), _column(row)
        what = f"the score of result {number}"
        value = dig(row, "namedScores", scorer) if scorer else row.get("score")
        by_score = scorer or options.threshold is not None
        score = read_score(value if by_score else row["success"], file.path, what)
        threshold = options.threshold if by_score else None
        failed = None if score is None else fails(score, threshold, file.path, what)
        record = _record(ids[digest(test)], row, failed, by_success=not by_score)
        systems[column].add(record, input=test["vars"])
        cached[column] += _is_cached(row)
    for column, trials in systems.items():
        # Only the rows' own ids are in both the JSON and the JSON Lines of a run.
        if row_ids[column]:
            trials.facts["execution"] = digest([trials.system, sorted(row_ids[column])])
        _warn(trials, cached[column])
        trials.notices.extend(file.notices)
    return [trials.source() for trials in systems.values()]


def _test(row: JsonObject) -> JsonObject:
    """What makes rows repeats of one test. Their testIdx differs, and so may run-time variables."""
    given = mapping(row.get("vars") or dig(row, "testCase", "vars"))
    return {
        "description": text(dig(row, "testCase", "description") or row.get("description")),
        "vars": {k: v for k, v in given.items() if not k.startswith("_") and k != "sessionId"},
        "assert": dig(row, "testCase", "assert"),
    }


def _case_ids(tests: dict[str, JsonObject]) -> dict[str, str]:
    """A test's description, or else its variables, with only as much more as tells it apart."""
    described = Counter(test["description"] for test in tests.values())
    ids = {}
    for key, test in tests.items():
        name = test["description"]
        if not name or described[name] > 1:
            pairs = ", ".join(f"{k}={as_text(v)}" for k, v in sorted(test["vars"].items()))
            short = clip(pairs, _LONGEST_ID)
            pairs = short if short == pairs else f"{short} #{digest(test['vars'])[:6]}"
            name = f"{name} ({pairs})" if name and pairs else name or pairs or "test"
        ids[key] = name
    used = Counter(ids.values())
    return {key: name if used[name] == 1 else f"{name} #{key[:6]}" for key, name in ids.items()}


def _column(row: JsonObject) -> tuple[str, ...]:
    """A provider with a prompt is one system, and one column of promptfoo's own table."""
    provider = row.get("provider")
    name = dig(provider, "label") or dig(provider, "id") or provider or "unknown"
    prompt = dig(row, "prompt", "label") or dig(row, "prompt", "display") or ""
    return as_text(name), as_text(prompt), as_text(row.get("promptIdx"))


def _systems(
    file: DataFile, columns: dict[tuple[str, ...], JsonObject]
) -> dict[tuple[str, ...], Trials]:
    document = file.document if file.kind == "json" else None
    experiment = text(dig(document, "config", "description")) or file.path.stem
    providers = Counter(column[0] for column in columns)
    pairs = Counter((provider, clip(prompt, 60)) for provider, prompt, _ in columns)
    systems, spool = {}, Spool()
    for column in columns:
        name, prompt, index = column
        if pairs[name, clip(prompt, 60)] > 1:
            name = f"{name} #{index}"
        elif providers[name] > 1:
            name = f"{name} with {clip(prompt, 60)}"
        settings = present(prompt=prompt, **_settings(document, columns[column]))
        systems[column] = Trials(file.path, "promptfoo", experiment, name, settings, spool=spool)
        systems[column].run_id = text(dig(document, "evalId"))
        systems[column].facts["created"] = text(dig(document, "results", "timestamp"))
    return systems


def _settings(document: Json, row: JsonObject) -> JsonObject:
    """What a label doesn't show: the provider behind it, its settings, and the prompt's text."""
    provider = mapping(row.get("provider"))
    listed = [
        entry
        for item in objects(dig(document, "config", "providers"))
        for entry in (
            [item] if "id" in item else [{"id": k, **mapping(v)} for k, v in item.items()]
        )
        if (entry["id"], entry.get("label") or "")
        == (provider.get("id"), provider.get("label") or "")
    ]
    index = read_whole(row.get("promptIdx"))
    template = None if index is None else dig(document, "results", "prompts", index, "raw")
    return {
        "provider": provider.get("id") if provider.get("label") else None,
        "config": dig(listed, 0, "config"),
        "prompt_config": dig(row, "prompt", "config"),
        "prompt_hash": (template and template != dig(row, "prompt", "label") and digest(template))
        or None,
    }


def _is_cached(row: JsonObject) -> bool:
    return dig(row, "response", "cached") is True


def _gradings(result: Json) -> Iterator[JsonObject]:
    if isinstance(result, dict):
        yield result
        for part in objects(result.get("componentResults")):
            yield from _gradings(part)


def _is_broken(grading: JsonObject) -> bool:
    return bool(dig(grading, "metadata", "graderError"))


def _certain_failure(row: JsonObject) -> JsonObject | None:
    """An assertion that fails the test whatever the broken graders would have said."""
    parts = objects(dig(row, "gradingResult", "componentResults"))
    failing = [
        p for p in parts if p.get("pass") is False and not any(map(_is_broken, _gradings(p)))
    ]
    tested = objects(dig(row, "testCase", "assert"))
    # A set's members are listed beside it, and may fail where the set passes.
    if any(each.get("type") == "assert-set" for each in tested):
        own = [each for each in tested if each.get("type") != "assert-set"]
        failing = [p for p in failing if p.get("assertion") in own or "componentResults" in p]
    if dig(row, "testCase", "assertScoringFunction") or not failing:
        return None
    if (threshold := read_number(dig(row, "testCase", "threshold"))) is None:
        return failing[0]
    given = (amount(dig(part, "assertion", "weight")) for part in parts)
    weights = [1 if weight is None else weight for weight in given]
    best = [1 if any(map(_is_broken, _gradings(p))) else amount(p.get("score")) or 0 for p in parts]
    reached = sum(score * weight for score, weight in zip(best, weights, strict=True))
    return failing[0] if reached < threshold * sum(weights) else None


def _record(case_id: str, row: JsonObject, failed: bool | None, by_success: bool) -> Record:
    grading = row.get("gradingResult")
    broken = next((g for g in _gradings(grading) if _is_broken(g)), None)
    certain = broken and by_success and (row["success"] is True or _certain_failure(row))
    # `error` is also set for a plain failed assertion, and old versions have no failureReason.
    crashed = row.get("failureReason") == _ERROR or bool(row.get("error") and not grading)
    crashed = (
        crashed and row.get("failureReason") != 1 and not broken and row["success"] is not True
    )
    failed = None if broken and not certain else True if crashed else failed
    broken = certain if isinstance(certain, dict) else broken
    reason = text(dig(broken, "reason") or row.get("error") or dig(grading, "reason"))
    fresh = mapping(None if _is_cached(row) else row)
    tokens = mapping(dig(fresh, "response", "tokenUsage"))
    latency = None if crashed else amount(fresh.get("latencyMs"))
    return outcome_record(
        case_id,
        failed,
        reason=None if failed is False else reason or "it has no such score",
        checks=[_check(part) for part in objects(dig(grading, "componentResults"))],
        evidence=present(input=dig(row, "prompt", "raw"), output=dig(row, "response", "output")),
        duration_s=None if latency is None else latency / 1000,
        error=error("error", reason) if crashed else None,
        usage=present(
            input_tokens=read_whole(tokens.get("prompt")),
            output_tokens=read_whole(tokens.get("completion")),
            # promptfoo writes a cost of 0 where it knows no price.
            cost=amount(fresh.get("cost")) or amount(dig(fresh, "response", "cost")),
        ),
        observed={"cached": True} if _is_cached(row) else None,
    )


def _check(part: JsonObject) -> JsonObject:
    name = text(dig(part, "assertion", "metric") or dig(part, "assertion", "type")) or "assertion"
    if _is_broken(part):
        return scored(name, None, None, text(part.get("reason")))
    return scored(
        name, read_number(part.get("score")), not part.get("pass"), text(part.get("reason"))
    )


def _warn(trials: Trials, cached: int) -> None:
    rows = trials.attempts.total()
    if cached:
        trials.notify(
            "cached",
            f"{cached:,} of {rows:,} rows were cached replies, not fresh trials. They are counted, "
            "but may repeat one answer, and have no time or cost. Run promptfoo with --no-cache.",
        )
    if invalid := rows - trials.valid:
        why = f"it counts as failures the {invalid:,} that its grader couldn't score"
        trials.compare_with("promptfoo", trials.passed / rows, why)
