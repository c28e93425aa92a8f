"""The reader of case files: CSV, TSV, xlsx, JSON, JSON Lines or YAML."""

from __future__ import annotations

import contextlib
import difflib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from failrate.errors import BadInput
from failrate.files.json_text import parse_json
from failrate.files.tables.cells import (
    column_key,
    is_blank,
    is_formula_error,
    names_a_total,
    read_tags,
    read_truth,
    trim,
)
from failrate.files.tables.datafile import DataFile
from failrate.files.tables.numbers import NumberColumn
from failrate.files.tables.table import Table
from failrate.files.text import log_encoding
from failrate.files.yaml import read_yaml
from failrate.jsondata import Json, JsonObject, as_text, digest
from failrate.text import clip, inert, listing

RESULT_COLUMNS = ("valid", "invalid", "failed", "failure_rate", "success_low", "success_high")
"""What `export` adds to each case, beside `state` and `system`. It is no part of the case."""

# The names that a file may have for each key of a case, best first.
_NAMES = {
    "id": "id case_id task_id test_id sample_id question_id problem_id example_id case name "
    "test_case_id instance_id item_id scenario_id qid case_name test_case test_name",
    "input": "input prompt inputs question query user_input user_message",
    "expected": "expected expected_output expected_answer expected_result target ground_truth gt "
    "reference ideal answer",
    "tags": "tags tag",
    **{key: key for key in ("metadata", "turns", "trials", "checks", "advisory", "weight")},
    **{key: key for key in ("rewordings", "max_failure_rate")},
}
_KNOWN = [name for names in _NAMES.values() for name in names.split()]
_EASILY_MISSPELT = ("expected", "input", "advisory", "rewordings", "checks")
_LONGEST_ID = 40

Located = tuple[JsonObject, int | None]


def read_cases(path: Path, has_user: bool = False) -> list[Located]:
    """Each case under the keys of a spec, with its line. The caller validates them.

    Only with `has_user`, a simulated user, is `user` a key of a case.
    """
    rows = _yaml_rows(path) if path.suffix.lower() in (".yaml", ".yml") else _table_rows(path)
    cases = []
    keys: dict[tuple[str, ...], dict[str, str]] = {}
    for number, (line, row, as_cells) in enumerate(rows, 1):
        try:
            names = tuple(row)
            if names not in keys:
                keys[names] = _keys_for(names, has_user)
            cases.append((_case(row, keys[names], as_cells), line))
        except BadInput as error:
            cause = error.cause if line else f"in case {number}, {error.cause}"
            raise BadInput(cause, error.remedy, file=path, line=line) from None
    if len(cases) > 1 and _sums_up(cases[-1][0], cases[-2][0]):
        _note(f"The last row of {path} looks like a row of totals, and is left out.")
        cases.pop()
    if not cases:
        raise BadInput("it holds no cases.", "Give each case an id and an input.", file=path)
    return cases


def _note(message: str) -> None:
    logging.getLogger("failrate").warning("Note: %s", inert(message))


def _sums_up(last: JsonObject, above: JsonObject) -> bool:
    return names_a_total(last["id"]) and "input" in above and not last.keys() & {"input", "turns"}


_Row = tuple[int | None, JsonObject, bool]
"""A line, its values by name, and whether those are cells of text."""


def _yaml_rows(path: Path) -> Iterator[_Row]:
    document = read_yaml(path)
    data, place = document.data or [], tuple[str, ...]()
    if isinstance(data, dict) and "cases" in data:
        data, place = data["cases"] or [], ("cases",)
    if not isinstance(data, (list, dict)):
        raise BadInput("it isn't a list of cases.", "Start each case with `- id:`.", file=path)
    for key, item in data.items() if isinstance(data, dict) else enumerate(data):
        line = document.line((*place, key))
        if not isinstance(item, dict):
            cause = f"`{clip(as_text(item), 40)}` isn't a case."
            raise BadInput(cause, "Start each case with `- id:`.", file=path, line=line)
        row = {"id": key, **item} if isinstance(key, str) else dict(item)
        if (name := _name_of("id", tuple(item))) is not None:
            row[name] = document.typed.get((*place, key, name), item[name])
        yield line, row, False


def _table_rows(path: Path) -> Iterator[_Row]:
    file = DataFile(path)
    log_encoding(path, file.encoding)
    if file.kind in ("json", "jsonl"):
        yield from _json_rows(file)
        notices = file.notices
    else:
        table = file.table(_KNOWN)
        for key in _NAMES:
            if len(twins := table.find(key)) > 1:
                cause = f"it has {len(twins)} columns named `{key}`."
                raise table.error(cause, "Rename or delete all but one.")
        notices = table.notices
        yield from _cell_rows(table.as_exported() if is_export(table.columns) else table)
    for notice in notices:
        if notice.code == "torn_line":
            raise BadInput(notice.message.replace(", and left out", ""), "Complete it.", file=path)
        _note(notice.message)


def _cell_rows(table: Table) -> Iterator[_Row]:
    """Numbers are read here, where the rest of their column shows how they are written."""
    found = {key: index for key in ("trials", "weight") for index in table.find(key)}
    sample = table.sample() if found else []
    columns = {
        table.columns[index]: (key, NumberColumn(table, sample, index, whole=key == "trials"))
        for key, index in found.items()
    }
    formulas: dict[str, str] = {}
    for line, row in table:
        for name, (key, column) in columns.items():
            cell = trim(row[name])
            row[name] = column.count(cell) if key == "trials" else column.read(cell)
            # A weight of `n/a` or `-` may mean none or the usual one.
            absent = is_blank(cell) and not is_formula_error(cell) if key == "trials" else not cell
            if row[name] is None and not absent:
                cause, _ = column.problem(cell, "", "")
                raise table.error(
                    f"`{key}` can't be `{clip(cell, 40)}`{cause and f', {cause}'}.",
                    "Write it without a separator, as 1200, or as 1.2."
                    if cause
                    else "Write a number, or nothing.",
                    line,
                )
        if broken := [name for name, cell in row.items() if is_formula_error(as_text(cell))]:
            formulas.setdefault(broken[0], f"`{row[broken[0]]}` on line {line}")
        yield line, row, True
    for name, example in formulas.items():
        _note(f"`{name}` in {table.path} holds a spreadsheet's error, such as {example}.")


def _json_rows(file: DataFile) -> Iterator[_Row]:
    rows = list(file.objects())
    typed: list[tuple[int | None, Json]] = []
    for place, (line, row) in enumerate(rows):
        if not isinstance(row, dict):
            cause = f"case {place + 1} is `{clip(as_text(row), 40)}`, not an object."
            remedy = 'Write each case as {"id": …, "input": …}.'
            raise BadInput(cause, remedy, file=file.path, line=line)
        name = "id" if "id" in row else _name_of("id", tuple(row))
        if name is not None and type(row[name]) is float:
            typed = typed or list(file.objects(as_typed=True))
            row = {**row, name: typed[place][1][name]}
        if name is None and len(rows) == 1 and all(isinstance(v, dict) for v in row.values()):
            yield from ((None, {"id": id, **case}, False) for id, case in row.items())
        elif row:
            yield line, row, False


def is_export(names: Sequence[str]) -> bool:
    """Whether these are the columns of `export --what cases`."""
    return set(RESULT_COLUMNS) <= set(names)


def _name_of(key: str, names: tuple[str, ...]) -> str | None:
    given = {column_key(name): name for name in reversed(names)}
    return next((given[k] for k in map(column_key, _NAMES[key].split()) if k in given), None)


def _keys_for(names: tuple[str, ...], has_user: bool) -> dict[str, str]:
    """Where each of a row's values goes: to a key of the case, or to `input.x` or `metadata.x`."""
    keys = {name: key for key in _NAMES if (name := _name_of(key, names)) is not None}
    keys |= {name: "user" for name in names if has_user and column_key(name) == "user"}
    ignored = (*RESULT_COLUMNS, "state", "system") if is_export(names) else ()
    for name in names:
        head, dot, rest = name.partition(".")
        if dot and rest and column_key(head) in ("input", "expected", "metadata"):
            keys[name] = f"{column_key(head)}.{rest}"
    taken = {key.partition(".")[0] for key in keys.values()}
    has_input = bool(taken & {"input", "turns", "user"})
    # Without an input column, a `name` may as well be a part of the input.
    if not has_input and ("id" not in taken or keys.get("name") == "id"):
        found = listing([f"`{clip(name, 40)}`" for name in names], 12)
        remedy = "Name the column of ids `id`, or the one that the system receives `input`."
        raise BadInput(f"there is no `id` and no `input` among {found}.", remedy)
    others = [name for name in names if name not in keys and name not in ignored]
    for name in others:
        absent = [key for key in _EASILY_MISSPELT if key not in taken]
        if close := difflib.get_close_matches(name.lower(), absent, n=1, cutoff=0.8):
            remedy = f"Did you mean `{close[0]}`? If not, call it `metadata.{name}`."
            raise BadInput(f"`{name}` isn't a key of a case.", remedy)
    if has_input:
        return keys | {name: f"metadata.{name}" for name in others}
    return keys | {name: "input" if len(others) == 1 else f"input.{name}" for name in others}


def _case(row: JsonObject, keys: dict[str, str], as_cells: bool) -> JsonObject:
    case: JsonObject = {}
    for name in sorted(keys, key=lambda name: "." in keys[name]):
        key, dot, inner = keys[name].partition(".")
        value = _from_cell(keys[name], row[name]) if as_cells else row[name]
        if value is None and not (dot and key == "input"):
            continue
        if not dot:
            case[key] = read_tags(value) if key == "tags" and isinstance(value, str) else value
        elif isinstance(within := case.setdefault(key, {}), dict):
            case[key] = {**within, inner: "" if value is None and as_cells else value}
        else:
            cause = f"`{clip(name, 40)}` can't be added to `{key}`, which isn't a mapping."
            raise BadInput(cause, f"Write `{key}` as a JSON object, or leave it empty.")
    given = case.get("turns", case.get("input", case.get("user")))
    id = case.get("id") if "id" in keys.values() else id_from(given)
    if id is None or isinstance(id, (dict, list)):
        raise BadInput("this case has no id." if id is None else "an id must be text.", "Name it.")
    return {**case, "id": as_text(id)}


def id_from(given: Json) -> str:
    """The input names its case. A row number would pair the wrong cases once a row is added."""
    if given is None:
        raise BadInput("this case has no input.", "Fill it in, or delete the case.")
    whole = as_text(given)
    short = clip(whole, _LONGEST_ID)
    return short if short == whole else f"{short} #{digest(given)[:6]}"


def _from_cell(key: str, cell: Json) -> Json:
    """Text stays text, as `007` must, unless it is a JSON object or list or its key says more."""
    if not isinstance(cell, str):
        return cell
    text = trim(cell)
    if not text or key == "id":
        return text or None
    if is_formula_error(text) and key in ("advisory", "max_failure_rate"):
        raise BadInput(f"`{key}` can't be `{text}`.", "Correct the formula in that cell.")
    if key == "advisory":
        if (value := read_truth(text)) is None and not is_blank(text):
            raise BadInput(f"`{key}` can't be `{clip(text, 40)}`.", "Write yes or no, or nothing.")
        return value
    if key == "max_failure_rate":
        return None if is_blank(text) else text.replace(",", ".")
    if text[0] + text[-1] in ("{}", "[]"):
        with contextlib.suppress(BadInput):
            return parse_json(text)
    if key in ("turns", "rewordings") and text[0] != "[":
        return [trim(line) for line in text.splitlines() if trim(line)]
    if key in ("turns", "rewordings", "checks", "metadata"):
        raise BadInput(f"`{key}` isn't valid JSON: `{clip(text, 40)}`.", "Check its quotes.")
    # Spaces round one line are a slip of the hand. In several lines they may be indentation.
    return cell.replace("\r\n", "\n") if "\n" in text else text
