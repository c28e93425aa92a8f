"""Which column of a table is which."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from failrate.errors import BadInput
from failrate.files.tables.cells import column_key
from failrate.files.tables.table import OtherContent, Table
from failrate.importers.options import ImportOptions
from failrate.importers.table.outcomes import OutcomeColumn
from failrate.jsondata import Json, as_text
from failrate.text import clip


def spellings(names: str) -> list[str]:
    """The usual names of one column, the likeliest first."""
    return names.split()


_CASE_IDS = spellings("""
    case_id task_id test_id test_case_id problem_id question_id sample_id instance_id
    item_id example_id scenario_id rubric_id prompt_id query_id doc_id qid condition_id case
    case_name test_case
""")
_CASE_NAMES = spellings("""
    task task_name test test_name nodeid name scenario condition problem item example
    sample question prompt input query
""")
VERDICTS = spellings("""
    passed pass success correct failed fail failure is_correct is_success is_passed
    is_pass is_failure is_failed succeeded successful resolved is_resolved solved ok incorrect
    pass_fail passing
""")
_RESULTS = spellings("outcome result verdict grade score reward accuracy acc exact_match status")
REPEATS = spellings("""
    repeat trial run epoch attempt repetition rep replicate iteration round repeat_index
    trial_index run_index trial_number run_number trial_no run_no repeat_id
""")
_SYSTEMS = spellings("""
    system system_name model model_name model_id llm agent agent_name provider variant
    system_version model_version prompt_version agent_version app_version version temperature top_p
    reasoning_effort
""")
_LONGEST_SYSTEM_NAME = 80
_SUCCESS = re.compile("succe|^(is)?ok$")
_SCORE = re.compile("score|grade|rating|reward|accura|verdict|judg")

_DETAILS = {
    "status": ["status"],
    "error": ["error", "exception", "error_message"],
    "reason": ["reason", "failure_reason", "explanation"],
    "input": ["input", "prompt", "question", "query"],
    "output": ["output", "response", "completion", "prediction", "actual", "actual_output"],
    "expected": ["expected", "expected_output", "target", "gt", "ground_truth", "reference"],
    "messages": ["messages", "transcript", "traj"],
    "tags": ["tags", "tag"],
    "started_at": ["started_at", "start_time", "timestamp"],
    "duration_s": ["duration_s", "duration", "seconds", "latency_s", "time_s", "duration_seconds"],
    "duration_ms": ["duration_ms", "latency_ms", "time_ms"],
    "input_tokens": ["input_tokens", "prompt_tokens"],
    "output_tokens": ["output_tokens", "completion_tokens"],
    "cost": ["cost", "cost_usd"],
    "confidence": ["confidence"],
    "cached": ["cached", "cache_hit", "from_cache"],
}

ID_NAMES = ["id", *_CASE_IDS]
GRADE_NAMES = [*VERDICTS, *_RESULTS]
USUAL_NAMES = ["id", *_CASE_IDS, *_CASE_NAMES, *VERDICTS, *_RESULTS, *REPEATS, "model"]

Sample = Sequence[list[Json]]


@dataclass(frozen=True)
class Columns:
    case: list[int]
    """Joined with slashes, where there are several."""
    outcomes: list[OutcomeColumn]
    """Several that could each be the outcome. They are accepted as long as they agree."""
    repeats: list[int]
    systems: list[int]
    details: dict[str, int]
    others: list[int]


def choose_columns(table: Table, sample: Sample, options: ImportOptions) -> Columns:
    outcomes = _outcomes(table, sample, options)
    taken = {column.index for column in outcomes}
    case = named(table, options.case_column, "--case-column")
    repeats = _named_or_none(table, options.repeat_column, "--repeat-column")
    systems = _named_or_none(table, options.system_column, "--system-column")
    taken |= {*case, *repeats, *systems}
    if not options.repeat_column:
        repeats = _repeat_columns(table, sample, taken)
    case = case or _case_columns(table, sample, taken | {*repeats}, repeats)
    taken |= {*case, *repeats}
    if not options.system_column:
        systems = [i for i in table.find(*_SYSTEMS) if i not in taken and _is_name(sample, i)]
    details = {
        field: found[0]
        for field, names in _DETAILS.items()
        if (found := [i for i in table.find(*names) if field == "input" or i not in taken])
    }
    taken |= {*systems, *repeats[:1], *details.values()}
    others = [index for index in range(len(table.columns)) if index not in taken]
    if not options.outcome_column and not options.scorer:
        _refuse_call_status(table, sample, outcomes, others, "expected" in details)
    if not case and not others and not repeats:
        table.notify(
            "case_column",
            "No column names a case, so all rows were read as repeats of one. If they are "
            "different cases, add a column `case_id`.",
        )
    elif not case and others:
        raise table.error(
            f"no column is named like a case id. It has {table.names()}.",
            "Name the column with --case-column.",
        )
    return Columns(case, outcomes, repeats, systems, details, others)


def named(table: Table, names: str | None, flag: str) -> list[int]:
    """The columns that a flag names."""
    if not names:
        return []
    if names in table.columns:
        return [table.columns.index(names)]
    if len(found := _find(table, [names])) == 1:
        return found
    if "," in names:
        return [index for name in names.split(",") for index in named(table, name.strip(), flag)]
    remedy = f"It has {table.names()}."
    raise table.error(f"it has no column `{clip(names, 60)}`, which {flag} names.", remedy)


def _named_or_none(table: Table, names: str | None, flag: str) -> list[int]:
    return [] if (names or "").lower() == "none" else named(table, names, flag)


def _find(table: Table, names: Sequence[str]) -> list[int]:
    """Columns of these names or, failing that, nested keys such as `grade.passed`."""
    keys = {column_key(name) for name in names}
    leaves = (name.rpartition(".")[2] if table.structured else "" for name in table.columns)
    return table.find(*names) or [i for i, leaf in enumerate(leaves) if column_key(leaf) in keys]


def _values(sample: Sample, index: int) -> list[Json]:
    return [cells[index] if index < len(cells) else None for cells in sample]


def _is_name(sample: Sample, index: int) -> bool:
    """A `system` column may hold system prompts, and a `model` column whole configurations."""
    return all(len(as_text(cell)) <= _LONGEST_SYSTEM_NAME for cell in _values(sample, index))


def _outcomes(table: Table, sample: Sample, options: ImportOptions) -> list[OutcomeColumn]:
    def columns(indexes: list[int]) -> list[OutcomeColumn]:
        return [OutcomeColumn(table, i, sample, options.threshold) for i in indexes]

    flag = "--outcome-column" if options.outcome_column else "--scorer"
    if given := named(table, options.outcome_column or options.scorer, flag):
        return columns(given)
    verdicts, results = columns(_find(table, VERDICTS)), columns(_find(table, _RESULTS))
    if options.threshold is not None:
        numeric = [column for column in results + verdicts if column.is_numeric]
        if scores := [column for column in numeric if column.has_scores] or numeric:
            return scores
    if clear := [column for column in verdicts if column.is_readable]:
        return clear
    usable = [column for column in results if column.is_readable or column.is_numeric]
    # A status of `success` or `ok` beside a score says only that the call went through.
    graded = [
        column
        for column in usable
        if column_key(table.columns[column.index]) != "status" or column.words & {"pass", "passed"}
    ]
    plain = [column for column in graded if not column.has_scores]
    # With nothing better, the first cell that can't be read is what the user needs to hear of.
    if found := plain or graded or usable or (verdicts + results)[:1]:
        return found
    raise OtherContent(
        f"no column is named like an outcome. It has {table.names()}.",
        "Name the column with --outcome-column, and the one of case ids with --case-column.",
        file=table.path,
    )


def _refuse_call_status(
    table: Table, sample: Sample, outcomes: list[OutcomeColumn], others: list[int], expected: bool
) -> None:
    """Refuse a `success` that may say only that the call went through, beside what may be a grade.

    Read as the outcome, it would pass every wrong answer.
    """
    keys = [column_key(table.columns[column.index].rpartition(".")[2]) for column in outcomes]
    for key, column in zip(keys, outcomes, strict=True):
        of_calls = (
            key == "status" or _SUCCESS.search(key) or any(map(_SUCCESS.search, column.words))
        )
        if not of_calls or not column.is_readable or column.words & {"pass", "passed"}:
            return
    status, fails = set(keys) == {"status"}, any(column.has_failures for column in outcomes)
    if fails and not status:
        return

    def may_decide(index: int) -> bool:
        column = OutcomeColumn(table, index, sample, None)
        scored = status or _SCORE.search(column_key(table.columns[index]))
        if column.has_fractions or (column.is_readable and column.has_failures):
            return True
        nested = any(isinstance(cell, (dict, list)) for cell in _values(sample, index))
        return bool(scored and (column.has_scores or nested or (column.words and not fails)))

    rivals = [index for index in others if may_decide(index) and index not in table.find("weight")]
    if rivals or (status and expected and not fails):
        names = table.names([column.index for column in outcomes])
        instead = f", and {table.names(rivals)} may hold the grade" if rivals else ""
        raise table.error(
            f"{names} may say only that the call went through{instead}. Which column decides?",
            "Name it with --outcome-column. For a score, give the lowest that passes with "
            "--threshold.",
        )


def _repeat_columns(table: Table, sample: Sample, taken: set[int]) -> list[int]:
    """A seed or a run's id tells repeats apart only if it varies."""
    labels = table.find("run_id", "seed")
    varying = [i for i in labels if len({as_text(cell) for cell in _values(sample, i)}) > 1]
    return [index for index in (*table.find(*REPEATS), *varying) if index not in taken]


def _case_columns(table: Table, sample: Sample, taken: set[int], repeats: list[int]) -> list[int]:
    """The column of case ids, if there is one."""

    def find(names: Sequence[str]) -> list[int]:
        found = (index for index in _find(table, names) if index not in taken)
        return [
            index for index in found if any(c not in ("", None) for c in _values(sample, index))
        ]

    def groups(index: int) -> list[int]:
        seen: dict[str, int] = {}
        return [seen.setdefault(as_text(cell), len(seen)) for cell in _values(sample, index)]

    def repeats_itself(index: int) -> bool:
        return len(set(groups(index))) < len(sample)

    def settle(candidates: list[int]) -> list[int]:
        if any(groups(index) != groups(candidates[0]) for index in candidates[1:]):
            raise _ambiguous(table, candidates)
        return candidates[:1]

    # Where trials are numbered as repeats, a column that never repeats itself numbers the rows.
    repeated = bool(repeats) and len(set(groups(repeats[0]))) > 1
    if ids := find(_CASE_IDS):
        return settle([index for index in ids if repeated and repeats_itself(index)] or ids)
    plain, names = table.find("id") and find(["id"]), find(_CASE_NAMES)
    recurring = [index for index in names if repeats_itself(index)]
    if plain and recurring and not repeats_itself(plain[0]):
        if repeated:
            return settle(recurring)
        table.notify(
            "case_column",
            f"Each row was read as a case of its own, by {table.names(plain)}. If rows that share "
            f"a {table.names(recurring[:1])} are repeats of one case, add --case-column.",
        )
    if plain or not names:
        return settle(plain or find(["id"]))
    # A column with one value throughout names the suite, not the case.
    return settle([index for index in names if len(set(groups(index))) > 1] or names)


def _ambiguous(table: Table, candidates: list[int]) -> BadInput:
    return table.error(
        f"{table.names(candidates)} could each be the case id, but group the rows differently.",
        "Choose with --case-column. If it takes two columns to name a case, give both: A,B.",
    )
