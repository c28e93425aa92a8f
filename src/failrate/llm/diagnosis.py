"""Classify a model server's error replies, which say more than those of other services."""

from __future__ import annotations

from failrate.errors import RunAborted
from failrate.net.diagnosis import (
    Complaint,
    Diagnosis,
    Recourse,
    Rejected,
    any_of,
    bad_key,
    diagnose_account,
    diagnose_status,
    no_quota,
)
from failrate.net.response import Response

_BAD_KEY = any_of("invalid_api_key", "authentication_error", "api key not valid", "API_KEY_INVALID")
_NO_MODEL = any_of(
    "model_not_found",
    "DeploymentNotFound",
    r"(invalid|unknown) model\b",
    "not a valid model",
    r"\bmodel \S+ (does not exist|not found)",
)
TOO_LONG = any_of(
    "context_length_exceeded",
    "exceed_context_size_error",
    "maximum context length",
    "exceeds the (available )?context",
    r"context (length|window|size).{0,40}(exceed|too long|overflow)",
    "greater than the context length",
    r"input (length|token count).{0,20} exceeds",
    r"must have less than \d+ tokens",
    "prompt is too long",
    "max_tokens must be at least 1, got -",
)
FILTERED = any_of("content_filter", "content_policy_violation", r"\bmoderation\b")
_UNPARSED = any_of("^Failed to parse (input|tool call arguments)", "tool_use_failed")
_CUT = any_of("output limit was reached")
_OVERLOADED = any_of("overloaded", "high demand", "(over|at) capacity")
_A_LIMIT_ON_THE_ACCOUNT = any_of(
    "(budget|quota|credits?)_(limit_)?(exceeded|exhausted|reached)",
    "insufficient_(credit|balance|fund)",
)
_A_DAILY_LIMIT = any_of('"quotaId":"[^"]*PerDay')
_LOADING = any_of("loading model", "model is .{0,12}loading")


def diagnose_model(response: Response, address: str) -> Diagnosis:
    """The diagnosis of a model server's error. A `RunAborted` in it is no fault of the system."""
    complaint = Complaint.read(response)
    status = complaint.status
    if _A_DAILY_LIMIT.search(complaint.codes) or (
        status not in (402, 429) and _A_LIMIT_ON_THE_ACCOUNT.search(complaint.codes)
    ):
        return Diagnosis(no_quota(complaint, address))
    if of_the_account := diagnose_account(response, complaint, address):
        return of_the_account
    if complaint.says(_UNPARSED):
        return complaint.failure("malformed_output", "the server couldn't parse the model's output")
    if complaint.says(_CUT):
        return complaint.failure("truncated", "the reply was cut at the token limit")
    if status == 413 or complaint.says(TOO_LONG):
        return complaint.failure("context_overflow", "the prompt doesn't fit the context window")
    if complaint.says(FILTERED) and status in (400, 403):
        return complaint.failure("refused", "a content filter blocked the prompt")
    if status in (404, 405) or (status < 429 and complaint.says(_NO_MODEL)):
        cause = f"{address} doesn't know this model or this path ({complaint})."
        remedy = "Check `model` and `protocol`, and that `base_url` includes /v1."
        return Diagnosis(RunAborted("unknown_model", cause, remedy))
    if status == 503 and complaint.says(_LOADING):
        cause = f"{address} is still loading the model ({complaint})."
        late = RunAborted("no_connection", cause, "Wait until it is ready.")
        return Diagnosis(late, Recourse.WAIT)
    if status == 529 or (status in (502, 503) and complaint.says(_OVERLOADED)):
        return complaint.wait_out(response, "still overloaded after waiting")
    if status in (400, 403) and complaint.says(_BAD_KEY):
        return bad_key(complaint, address)
    if status == 403:
        kinds = ("refused", "http_4xx", "http_403")
        return Diagnosis(Rejected(complaint, *kinds, what="the server refused the request"))
    return diagnose_status(response, complaint)
