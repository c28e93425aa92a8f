"""Recognise a failed trial that may be the fault of the set-up or an outage, not of the system.

No one trial can settle that. `runner/blame.py` does, from the trials around it.
"""

from __future__ import annotations

import enum
import re

from failrate.events import is_message, is_model_call
from failrate.jsondata import objects
from failrate.llm.diagnosis import FILTERED, TOO_LONG
from failrate.net.diagnosis import any_of
from failrate.records import FAULTS, Record


class Suspect(enum.Enum):
    """What else might explain a failure."""

    SET_UP = enum.auto()
    """The request was turned down, as all would be after a wrong setting or a closed account."""
    OUTAGE = enum.auto()
    """Something that every trial needs was missing, which can also begin in mid-run."""
    HANG_UP = enum.auto()
    """A dropped connection, a 502 or a 503: a server broke, or a proxy has none behind it."""


_STATUS = re.compile(r"\bHTTP (\d{3})")
_REFUSED = re.compile(r"^HTTP [234]\d\d|reply didn't follow")
_GATEWAY = any_of(r"(\bHTTP( Error)?|error code|status[ _]code|Server error)\W{1,3}50[23]\b")
_AN_ERROR = re.compile(r"""\s*\{.*"errors?"\s*:\s*["{[]""", re.DOTALL)
# How operating systems, shells and providers' SDKs say that something isn't there.
_MISSING = any_of(
    r"connection ?refused|ECONNREFUSED|connect call failed|(failed to|couldn't) connect to",
    r"\bAPIConnectionError|\bConnectError|\bgaierror|ENOTFOUND|EAI_AGAIN|could not resolve host",
    r"(network|host) is unreachable|no route to host",
    r"\bModuleNotFoundError|MODULE_NOT_FOUND|exited with code 12[67]\b|in _execute_child",
    r"\b(AuthenticationError|PermissionDeniedError)\b",
    r"(error code|status[ _]code|HTTP Error|Client error)\W{1,3}(40[123]|429)\b",
)
_A_KEY = any_of(r"api[_ -]?key|credential|authenticat|access token")
_LACKING = any_of(r"\b(no|not|missing|unset|invalid|incorrect|valid|expired|must|required?|set)\b")
_NO_VARIABLE = re.compile(r"""(<frozen os>|\bos\.py)", line \d+, in __getitem__|\benviron\[""")
_TURNED_DOWN = any_of(r"(error code|status[ _]code|HTTP Error|Client error)\W{1,3}4\d\d\b")


def suspect_of(record: Record) -> Suspect | None:
    """None unless the trial ended in a way that says nothing of the system on its own."""
    error = record.execution.get("error")
    if not record.valid or was_served(record):
        return None
    perturbation = record.get("perturbation") or {}
    if perturbation.get("kind") in FAULTS and perturbation.get("applied"):
        return None  # The fault was the experiment's own.
    if _hidden_refusal(record):
        return Suspect.SET_UP
    if not error:
        return None
    kind, message, detail = error.get("kind"), error["message"], error.get("detail") or ""
    if kind == "connection" or _GATEWAY.search(message):
        return Suspect.HANG_UP
    if kind == "timeout":
        return Suspect.OUTAGE if _observed(record, "connected") is False else None
    if kind == "malformed_reply":
        from_a_model = _observed(record, "status") is None  # Only `http` notes a status.
        return Suspect.SET_UP if from_a_model or _AN_ERROR.match(detail) else None
    if kind in ("http_3xx", "http_4xx", "http_5xx", "refused"):
        status = int(found[1]) if (found := _STATUS.search(message)) else 500
        if status >= 500 or message.startswith("a content filter"):
            return None
        return Suspect.OUTAGE if status == 403 else Suspect.SET_UP
    if kind in ("context_overflow", "truncated", "malformed_output"):
        return None
    if TOO_LONG.search(message) or FILTERED.search(message):
        return None
    printed = record.execution.get("printed", "")[-4000:] if kind == "exit" else ""
    said = f"{detail}\n{printed}\n{message}"
    no_key = _A_KEY.search(message) and _LACKING.search(message)
    if no_key or ("KeyError" in said and _NO_VARIABLE.search(said)) or _MISSING.search(said):
        return Suspect.OUTAGE
    return Suspect.SET_UP if _TURNED_DOWN.search(message) else None


def was_served(record: Record) -> bool:
    """Whether the system gave an output or answered a turn, or a model gave it a reply."""
    execution = record.execution
    if execution.get("executed") and not record.crashed:
        return not _hidden_refusal(record)
    if any(turn.get("output") is not None for turn in objects(record.evidence.get("turns"))):
        return not _hidden_refusal(record)
    return bool(execution.get("error")) and _observed(record, "finish_reason") is not None


def complaint_of(record: Record) -> str:
    """A suspect's error, in the server's words where they are known."""
    return _hidden_refusal(record) or str(record.execution["error"]["message"])


def is_about_a_key(record: Record) -> bool:
    """Whether a suspect's error is one that its case can't have caused."""
    return bool(_A_KEY.search(complaint_of(record)))


def _hidden_refusal(record: Record) -> str | None:
    """What the model's server said, if no captured call of the trial got a reply.

    An application that catches the error and apologises would pass any check for an absence.
    """
    usage = record.execution.get("usage")
    if not usage or "requests" not in usage or _observed(record, "finish_reason") is not None:
        return None
    calls = [event for event in record.evidence.get("events") or () if is_model_call(event)]
    if not calls or any("fault" in call or call.get("finish") != "error" for call in calls):
        return None
    said = str(calls[-1].get("reason"))
    refused = _REFUSED.search(said) or (said.startswith("HTTP 5") and not record.crashed)
    return said if refused and not (TOO_LONG.search(said) or FILTERED.search(said)) else None


def has_acted(record: Record) -> bool:
    """Whether the evidence shows that the system did anything."""
    evidence = record.evidence
    others = (not is_message(e) and not is_model_call(e) for e in evidence.get("events") or ())
    return any(others) or evidence.get("after") not in (None, evidence.get("before"))


def _observed(record: Record, name: str) -> object:
    return (record.execution.get("observed") or {}).get(name)
