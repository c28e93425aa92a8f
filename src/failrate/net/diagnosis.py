"""Classify an HTTP error reply: whose fault it is, and whether asking again could help."""

from __future__ import annotations

import contextlib
import enum
import re
from dataclasses import dataclass

from failrate.errors import FailrateError, InvalidTrial, RunAborted, SystemFailure
from failrate.jsondata import Json, JsonObject, as_text
from failrate.net.response import Response, decode_json
from failrate.redaction import redact
from failrate.text import clip


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_NO_QUOTA = any_of(
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_(exceeded|reached)",
    "billing_(error|hard_limit_reached|not_active)",
    "credit balance is too low",
    r"reached your specified .{0,20}usage limits?",
)


class Recourse(enum.Enum):
    """Whether a failed request may be sent again."""

    NONE = enum.auto()
    RETRY = enum.auto()
    """Ask again, but only if the user set `retries`."""
    WAIT = enum.auto()
    """The request never reached a model, so waiting for one can't hide a failure."""


@dataclass(frozen=True)
class Diagnosis:
    """What an error reply means: whose fault it is, and whether to ask again."""

    error: FailrateError
    """What to raise when there is no recourse, or it has been used up."""
    recourse: Recourse = Recourse.NONE


class Rejected(SystemFailure):
    """An error status with no more particular meaning."""

    def __init__(self, complaint: Complaint) -> None:
        status = complaint.status
        super().__init__(
            f"http_{status // 100}xx",
            str(complaint),
            detail=complaint.detail,
            also=[f"http_{status}"],
        )
        self.complaint = complaint


@dataclass(frozen=True)
class Complaint:
    """An error body, in whichever of the servers' shapes it came."""

    status: int
    message: str
    codes: str
    parameter: str | None
    detail: str
    http_status: int
    """It differs from `status` when a 200 holds an error."""

    @classmethod
    def read(cls, response: Response) -> Complaint:
        body: Json = None
        with contextlib.suppress(ValueError):
            body = decode_json(response.body)
        error = _error_object(body)
        message = error.get("message") or error.get("detail") or response.text
        codes = " ".join(as_text(error.get(key) or "") for key in ("type", "code", "details"))
        status, code, parameter = response.status, error.get("code"), error.get("param")
        if status < 300:
            # An error that arose after the headers were sent carries its status inside.
            known = code if isinstance(code, int) and 400 <= code < 600 else None
            status = known or (429 if "rate_limit" in codes else 502)
        text = clip(redact(as_text(message)), 400)
        parameter = as_text(parameter) if parameter else None
        return cls(status, text, codes, parameter, response.excerpt, response.status)

    def says(self, words: re.Pattern[str]) -> bool:
        return bool(words.search(self.message) or words.search(self.codes))

    def failure(self, kind: str, what: str) -> Diagnosis:
        return Diagnosis(SystemFailure(kind, f"{what} ({self})", detail=self.detail))

    def __str__(self) -> str:
        status = f"HTTP {self.http_status}{' with an error' if self.http_status < 300 else ''}"
        return f"{status}: {self.message}" if self.message else status


def _error_object(body: Json) -> JsonObject:
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return {}
    error = body.get("error")
    if isinstance(error, dict):
        return error
    return {**body, "message": error} if error and "message" not in body else body


def diagnose_service(response: Response, address: str, served: bool) -> Diagnosis:
    """The diagnosis of any HTTP error. `served` is whether the service has ever answered well."""
    return diagnose_status(response, Complaint.read(response), address, served)


def diagnose_status(
    response: Response, complaint: Complaint, address: str, served: bool
) -> Diagnosis:
    """The diagnosis that follows from the status and headers, and from a spent quota."""
    status = complaint.status
    if status == 402 or (complaint.says(_NO_QUOTA) and (status < 500 or response.status < 300)):
        cause = f"the quota or credit at {address} is spent ({complaint})."
        return Diagnosis(RunAborted("quota", cause, "Add credit, or raise the spending limit."))
    if status in (401, 407) or (status == 403 and not served):
        return bad_key(complaint, address)
    if 300 <= status < 400 and not served:
        target = clip(redact(response.headers.get("location", "another address")))
        cause = f"{address} redirects to {target} (HTTP {status})."
        remedy = "Redirects aren't followed, as keys would travel too. Use the final address."
        return Diagnosis(RunAborted("redirect", cause, remedy))
    advice = response.headers.get("x-should-retry")
    if status == 429:
        message = f"still rate limited after waiting ({complaint})"
        limited = InvalidTrial(message, stage="rate_limit", detail=complaint.detail)
        return Diagnosis(limited, Recourse.NONE if advice == "false" else Recourse.WAIT)
    passing = advice == "true" or (advice != "false" and (status >= 500 or status in (408, 409)))
    return Diagnosis(Rejected(complaint), Recourse.RETRY if passing else Recourse.NONE)


def bad_key(complaint: Complaint, address: str) -> Diagnosis:
    cause = f"authentication failed at {address} ({complaint})."
    remedy = "Check the key. Only one that `api_key_env` or a header names is sent."
    return Diagnosis(RunAborted("auth", cause, remedy))
