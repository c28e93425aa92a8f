"""Accept a stored record only if its readers can rely on its shape."""

from __future__ import annotations

from pathlib import Path
from types import NoneType

from failrate.errors import BadInput
from failrate.jsondata import JsonObject
from failrate.records import FORMAT, Record
from failrate.text import clip

_FAILURES = {"true": True, "false": False, "1": True, "0": False}
_NEEDS = "A record needs condition_id, status and, if it is valid, measurement.failure."

_TEXT, _WHOLE, _LIST, _OBJECT = ((kind, NoneType) for kind in (str, int, list, dict))
_NUMBER = (float, int, NoneType)
_Shape = tuple[tuple[str, tuple[type, ...]], ...]

_RECORD: _Shape = (
    ("case_id", _TEXT),
    ("repeat", _WHOLE),
    ("system_metadata", _OBJECT),
    ("execution_metadata", _OBJECT),
    ("evidence", _OBJECT),
    ("measurement", _OBJECT),
    ("perturbation", _OBJECT),
)
_EXECUTION: _Shape = (
    ("stage", _TEXT),
    ("duration_s", _NUMBER),
    ("usage", _OBJECT),
    ("observed", _OBJECT),
)
_MEASUREMENT: _Shape = (("reason", _TEXT), ("checks", _LIST))
_CHECK: _Shape = (("name", (str,)), ("reason", _TEXT))
_PERTURBATION: _Shape = (("id", (str,)), ("kind", _TEXT))


def refuse_newer(version: object, path: Path | None = None) -> None:
    if version is not None and str(version) not in (f"{FORMAT}", f"{FORMAT}.0"):
        raise BadInput(
            f"this is format {clip(str(version), 20)}, and this failrate reads format {FORMAT}.",
            "Upgrade failrate to open it.",
            file=path,
        )


def as_record(data: JsonObject) -> Record:
    if data.get("format") != FORMAT or type(data.get("condition_id")) is not str:
        _mend_ids(data)
    _require(data, _RECORD, "")
    if execution := data.get("execution_metadata"):
        _require(execution, _EXECUTION, "execution_metadata.")
    if measurement := data.get("measurement") or {}:
        _require(measurement, _MEASUREMENT, "measurement.")
        for check in measurement.get("checks") or ():
            _require(check if type(check) is dict else {}, _CHECK, "measurement.checks[].")
    if perturbation := data.get("perturbation"):
        _require(perturbation, _PERTURBATION, "perturbation.")
    if data.get("status") != "valid" or type(measurement.get("failure")) is not bool:
        _mend_outcome(data, measurement)
    return Record(data)


def _require(block: JsonObject, shape: _Shape, prefix: str) -> None:
    for key, kinds in shape:
        if type(block.get(key)) not in kinds:
            wanted = {
                str: "text",
                list: "a list",
                dict: "a JSON object",
                int: "a whole number",
            }.get(kinds[0], "a number")
            raise BadInput(f"this record's {prefix}{key} isn't {wanted}.", "Correct that line.")


def _mend_ids(data: JsonObject) -> None:
    refuse_newer(data.get("format"))
    for key in ("condition_id", "case_id"):
        if type(data.get(key)) in (int, float):
            data[key] = str(data[key])
    if not isinstance(data.get("condition_id"), str):
        raise BadInput("this record has no condition_id.", _NEEDS)


def _mend_outcome(data: JsonObject, measurement: JsonObject) -> None:
    status = data["status"] = str(data.get("status")).strip().lower()
    if status not in ("valid", "invalid"):
        raise BadInput(f"the status `{clip(status, 40)}` is neither valid nor invalid.", _NEEDS)
    if status == "valid":
        failure = _FAILURES.get(str(measurement.get("failure")).strip().lower())
        if failure is None:
            cause = "this record is valid, but measurement.failure isn't true or false."
            raise BadInput(cause, _NEEDS)
        measurement["failure"] = failure
