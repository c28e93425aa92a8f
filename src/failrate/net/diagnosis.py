"""Classify an HTTP error reply: whose fault it is, and whether asking again could help."""

from __future__ import annotations

import contextlib
import enum
import re
from dataclasses import dataclass

from failrate.errors import FailrateError, InvalidTrial, RunAborted, SystemFailure
from failrate.jsondata import Json, JsonObject, as_text, mapping
from failrate.net.response import Response, decode_json
from failrate.net.waiting import gives_a_delay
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
    "budget_exceeded|budget has been exceeded",
    r"reached your specified .{0,20}usage limits?",
)
_A_RATE_LIMIT = any_of("rate_limit", "RESOURCE_EXHAUSTED")
_DELAY = re.compile(r'"retryDelay":"(\d+(?:\.\d+)?)s"')


class Recourse(enum.Enum):
    """Whether a failed request may be sent again."""

    NONE = enum.auto()
    RETRY = enum.auto()
    """Ask again, but only if the user set `retries`."""
    WAIT = enum.auto()
    """The request never reached a model, so waiting for one can't hide a failure."""
    RECONNECT = enum.auto()
    """The request reached nothing. The server may be starting, so it is given a short while."""


@dataclass(frozen=True)
class Diagnosis:
    """What an error reply means: whose fault it is, and whether to ask again."""

    error: FailrateError
    """What to raise when there is no recourse, or it has been used up."""
    recourse: Recourse = Recourse.NONE
    delay: str | None = None
    """The seconds to wait, where the body gives them and not a header."""


class Rejected(SystemFailure):
    """An error reply as a failure. Without `kinds`, they are named after its status.

    Whether it comes from a wrong set-up is for `runner/blame.py`, which sees every trial.
    """

    def __init__(self, complaint: Complaint, *kinds: str, what: str = "") -> None:
        first, *also = kinds or (f"http_{complaint.status // 100}xx", f"http_{complaint.status}")
        message = f"{what} ({complaint})" if what else str(complaint)
        super().__init__(first, message, detail=complaint.detail, also=also)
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
    """It differs from `status` when a 200 holds an error, or the body names a rate limit."""

    @classmethod
    def read(cls, response: Response) -> Complaint:
        body: Json = None
        with contextlib.suppress(ValueError):
            body = decode_json(response.body)
        error = _error_object(body)
        message = error.get("message") or error.get("detail") or response.text
        codes = _codes(error)
        if raw := mapping(error.get("metadata")).get("raw"):
            # A gateway's own message is vague, and the provider's is wrapped in it.
            with contextlib.suppress(ValueError):
                raw = decode_json(as_text(raw).encode())
            inner = _error_object(raw)
            message = f"{as_text(message)}: {as_text(inner.get('message') or raw)}"
            error, codes = {**inner, **error}, f"{codes} {_codes(inner)}"
        status, code, parameter = response.status, error.get("code"), error.get("param")
        limited = _A_RATE_LIMIT.search(_codes({**error, "details": None}))
        if status < 300:
            # An error that arose after the headers were sent carries its status inside.
            known = code if isinstance(code, int) and 400 <= code < 600 else None
            status = known or (429 if limited else 502)
        elif limited and 402 < status < 500:
            status = 429
        text = clip(redact(as_text(message)), 400)
        parameter = as_text(parameter) if parameter else None
        return cls(status, text, codes, parameter, response.excerpt, response.status)

    def says(self, words: re.Pattern[str]) -> bool:
        return bool(words.search(self.message) or words.search(self.codes))

    def failure(self, kind: str, what: str) -> Diagnosis:
        return Diagnosis(Rejected(self, kind, what=what))

    def wait_out(self, response: Response, what: str) -> Diagnosis:
        """Wait and ask again. If it lasts, the trial is invalid, since no model was reached."""
        error = InvalidTrial(f"{what} ({self})", stage="rate_limit", detail=self.detail)
        if response.headers.get("x-should-retry") == "false":
            return Diagnosis(error)
        return Diagnosis(
            error, Recourse.WAIT, found[1] if (found := _DELAY.search(self.codes)) else None
        )

    def __str__(self) -> str:
        status = f"HTTP {self.http_status}{' with an error' if self.http_status < 300 else ''}"
        return f"{status}: {self.message}" if self.message else status


def _codes(error: JsonObject) -> str:
    return " ".join(as_text(error.get(key) or "") for key in ("type", "code", "status", "details"))


def _error_object(body: Json) -> JsonObject:
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return {}
    error = body.get("error")
    if isinstance(error, dict):
        return error
    return {**body, "message": error} if error and "message" not in body else body


def diagnose_service(response: Response, address: str) -> Diagnosis:
    """The diagnosis of any HTTP error."""
    complaint = Complaint.read(response)
    return diagnose_account(response, complaint, address) or diagnose_status(response, complaint)


def diagnose_account(response: Response, complaint: Complaint, address: str) -> Diagnosis | None:
    """The diagnosis of a bad key, a spent quota or a rate limit, and None for anything else."""
    status = complaint.status
    if status == 402 or (complaint.says(_NO_QUOTA) and (status < 500 or response.status < 300)):
        passing = status == 402 and gives_a_delay(response.headers)
        return Diagnosis(no_quota(complaint, address), Recourse.WAIT if passing else Recourse.NONE)
    if status in (401, 407):
        return bad_key(complaint, address)
    if status == 429:
        return complaint.wait_out(response, "still rate limited after waiting")
    return None


def diagnose_status(response: Response, complaint: Complaint) -> Diagnosis:
    """The diagnosis that follows from the status and headers alone."""
    status = complaint.status
    if 300 <= status < 400:
        target = clip(redact(response.headers.get("location", "another address")))
        what = f"the server redirects to {target}, which isn't followed, as keys would travel too"
        return Diagnosis(Rejected(complaint, what=what))
    advice = response.headers.get("x-should-retry")
    passing = advice == "true" or (advice != "false" and (status >= 500 or status in (408, 409)))
    return Diagnosis(Rejected(complaint), Recourse.RETRY if passing else Recourse.NONE)


def no_quota(complaint: Complaint, address: str) -> RunAborted:
    cause = f"the quota or credit at {address} is spent ({complaint})."
    return RunAborted("quota", cause, "Add credit, or raise the spending limit.")


def bad_key(complaint: Complaint, address: str) -> Diagnosis:
    cause = f"authentication failed at {address} ({complaint})."
    remedy = "Check the key. Only one that `api_key_env` or a header names is sent."
    return Diagnosis(RunAborted("auth", cause, remedy))
