"""Capture for a Python system: decide where each request of its HTTP clients goes.

`clients.py` patches the clients, and asks `destination` about each request. Nothing here imports
an HTTP client, since worker processes load this module too.
"""

from __future__ import annotations

import contextlib
import re
import weakref
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from failrate.capture.upstreams import comparable_origin, provider_of
from failrate.experiment.capture import Redirect
from failrate.experiment.trial import Trial, active_trial
from failrate.llm.routes import recognise
from failrate.net.network import origin_of, shown_address

UNLISTED = "a model call went to"
"""How the gap begins that names an address which isn't an upstream."""
BYPASSED = "a model call was made directly with http.client or urllib3, which aren't captured"
_BEDROCK = re.compile(r"^/model/[^/]+/(converse(-stream)?|invoke-with-response-stream)$")

_running: dict[Trial, Redirect] = {}
"""The trials whose system is running in this process."""
_finished: weakref.WeakSet[Trial] = weakref.WeakSet()
_latest: Redirect | None = None


@contextlib.contextmanager
def redirecting(trial: Trial, redirect: Redirect) -> Iterator[None]:
    """Send the trial's model calls to the recorder while its system runs."""
    global _latest
    _running[trial] = _latest = redirect
    try:
        yield
    finally:
        _finished.add(trial)
        del _running[trial]


def forget() -> None:
    """Stop sending calls to a recorder that has stopped."""
    global _latest
    _latest = None


def destination(method: str, url: str, headers: Mapping[str, str]) -> str | None:
    """The recorder's address for a request, or None if it goes where it was going."""
    trial = active_trial()
    own = _running.get(trial) if trial else None
    if own is None and trial is not None and trial.turn is not None:
        own = trial.redirect  # Its thread may go on working between two turns.
    if own is None and trial is not None and trial not in _finished:
        return None  # It is a check's call, or an environment's.
    if (redirect := own or _latest) is None:
        return None
    parts = urlsplit(url)
    address = comparable_origin(parts) + parts.path
    found = [entry for entry in redirect.addresses if f"{address}/".startswith(f"{entry[0]}/")]
    affected = [trial] if own and trial else list(_running)
    if not found:
        if _calls_a_model(method, parts.path, headers) and not _is_recorders(url, redirect):
            shown = shown_address(origin_of(parts) + parts.path)
            for each in affected:
                each.report_gap("events", f"{UNLISTED} {shown}, which isn't an upstream")
        return None
    if len(found) > 1:  # One server may stand for several providers.
        provider = provider_of(parts.path, headers)
        found.sort(key=lambda entry: (entry[1] != provider, -len(entry[0])))
    base, _, entry = found[0]
    if own is None:
        for each in affected:
            each.report_gap("events", "a model call came from a thread that belongs to no trial")
    start = own.url if own else redirect.unattributed_url
    return f"{start}{entry}{address[len(base) :]}{'?' if parts.query else ''}{parts.query}"


def note_bypass(method: str, url: str) -> None:
    """Mark the evidence as incomplete, if this is a model call that should have been captured."""
    path = urlsplit(url).path
    if (recognise(method, path) or _BEDROCK.search(path)) and destination(method, url, {}):
        trial = active_trial()
        for each in [trial] if trial and trial in _running else list(_running):
            each.report_gap("events", BYPASSED)


def _is_recorders(url: str, redirect: Redirect) -> bool:
    """Whether it was redirected already, by a client that is built on another."""
    return url.startswith(redirect.url.rpartition("/")[0] + "/")


def _calls_a_model(method: str, path: str, headers: Mapping[str, str]) -> bool:
    """Other services have paths such as /messages too, so a short one needs a second sign."""
    if (route := recognise(method, path)) is None:
        return bool(_BEDROCK.search(path))
    return (
        route.protocol in ("openai", "gemini")
        or "anthropic-version" in headers
        or path.endswith(("/v1/responses", "/openai/responses"))
        or headers.get("user-agent", "").startswith("ollama")
    )
