"""`Recorder`: capture, as a run uses it. It is started once, and watches each trial's system."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Iterator
from typing import Any

from failrate.capture.clients import patched_clients
from failrate.capture.hooks import UNLISTED, redirecting
from failrate.capture.server import Server
from failrate.capture.upstreams import Upstreams, without_proxy
from failrate.capture.watch import Watch
from failrate.errors import InvalidTrial, RunAborted, SystemFailure
from failrate.experiment.capture import Capture, Redirect
from failrate.experiment.gaps import LateCall
from failrate.experiment.trial import Trial
from failrate.records import Notice
from failrate.redaction import redact
from failrate.text import clip, plural

_LIKELY_CAUSE = {
    "command": "The program must take its model's address from a variable such as "
    "OPENAI_BASE_URL. If it has a variable of its own, name it: "
    "capture: {{env: {{MY_LLM_URL: openai}}}}. An address in its code can't be redirected.",
    "python": "If the address is in the code, list it: capture: {{upstreams: {{openai: URL}}}}. "
    "Calls are seen through httpx, aiohttp, requests and urllib, and not from a subprocess.",
    "http": "Start the service with its model's address set to the recorder's, as in "
    "OPENAI_BASE_URL={url}/v1 or ANTHROPIC_BASE_URL={url}.",
}


class Recorder:
    """The recorder for one launch of a run. Making one checks the settings and takes the port."""

    def __init__(self, capture: Capture, kind: str) -> None:
        """`kind` is that of the system."""
        self._kind = kind
        self._upstreams = Upstreams(capture)
        self._server = Server(self._upstreams, capture.port)
        self.url = self._server.url
        self._patience = 0
        self._silent = 0
        self._unlisted: str | None = None

    @contextlib.contextmanager
    def serving(self, patience: int = 0, offline: bool = False) -> Iterator[None]:
        """The run is stopped if nothing is captured in `patience` trials, unless that is 0.

        With `offline`, a call that belongs to no trial is refused, and not passed on.
        """
        self._patience, self._server.offline = patience, offline
        in_python = self._kind == "python"
        with contextlib.closing(self), patched_clients() if in_python else contextlib.nullcontext():
            self._server.start()
            yield

    @property
    def captured(self) -> bool:
        """Whether any trial has sent it a request."""
        return self._server.captured

    def report_late_calls(self, calls: list[LateCall]) -> None:
        """Add to `calls` the tool calls that belong to no trial."""
        self._server.attribution.late_calls = calls

    def close(self) -> None:
        self._server.close()

    async def watch(self, trial: Trial, fault: Any = None) -> Watch:
        """Begin to take a trial's calls, when its turn comes. `fault` is its perturbation's."""
        server = self._server
        watch = await asyncio.wrap_future(server.submit(server.attribution.open(trial, fault)))
        trial.redirect = self._redirect(watch)
        return watch

    async def release(
        self, watch: Watch, crash: SystemFailure | None
    ) -> InvalidTrial | RunAborted | None:
        """Finish a trial's calls, and give any reason why the trial didn't test the system."""
        server, answered = self._server, crash is None or crash.kind != "timeout"
        await asyncio.wrap_future(server.submit(server.attribution.close(watch, answered)))
        return self._verdict(watch, crash)

    @contextlib.contextmanager
    def watching(self, trial: Trial) -> Iterator[Watch]:
        """`watch` and `release` around Python code that runs in this thread."""
        server = self._server
        watch = server.submit(server.attribution.open(trial, None)).result()
        try:
            with redirecting(trial, self._redirect(watch)):
                yield watch
        finally:
            server.submit(server.attribution.close(watch, True)).result()
            watch.trouble = self._verdict(watch)

    def _redirect(self, watch: Watch) -> Redirect:
        url, upstreams = f"{self.url}/{watch.token}", self._upstreams
        traceparent = f"00-{watch.token}-{watch.token[16:]}-01"
        variables = {}
        if self._kind == "command":
            variables = {name: url + path for name, path in upstreams.variables.items()}
            variables.update(without_proxy(os.environ))
            if self._server.attribution.shared:
                variables["TRACEPARENT"] = traceparent
        nobodys = f"{self.url}/{self._server.attribution.nobody}"
        addresses = upstreams.addresses if self._kind == "python" else ()
        return Redirect(url, nobodys, traceparent, variables, addresses)

    def _verdict(
        self, watch: Watch, crash: SystemFailure | None = None
    ) -> InvalidTrial | RunAborted | None:
        watch.trial.redirect = None
        if self.captured or not self._patience:
            return watch.trouble
        reasons = (str(gap["reason"]) for gap in watch.trial.gaps)
        self._unlisted = next((r for r in reasons if r.startswith(UNLISTED)), self._unlisted)
        self._silent += 1
        return self._nothing_captured(crash) if self._silent >= self._patience else None

    def _nothing_captured(self, crash: SystemFailure | None = None) -> RunAborted:
        cause = "no model call was captured" + f" in {self._silent} trials" * (self._silent > 1)
        remedy = _LIKELY_CAUSE.get(self._kind, "").format(url=self.url)
        if self._unlisted:
            cause += f": {self._unlisted}"
            remedy = "List its base URL, as in capture: {upstreams: {openai: URL}}."
        elif count := self._server.attribution.unattributed:
            cause += f": {plural(count, 'call')} came, but none could be matched to a trial"
            remedy = self._how_to_attribute()
        elif crash is not None:
            cause += f", and the last one failed with: {clip(redact(crash.message), 200)}"
            remedy = f"If that came before its first model call, fix it. {remedy}"
        return RunAborted("nothing_captured", f"{cause}.", remedy)

    def notices(self) -> Iterator[Notice]:
        """What the reader of the run's figures should know."""
        attribution = self._server.attribution
        if count := attribution.unattributed:
            yield Notice(
                "unattributed_calls",
                f"{plural(count, 'model call')} couldn't be matched to a trial. Unattributed "
                "calls are in no trial's events, tokens or cost, and trials that may have made "
                f"them have incomplete evidence. {self._how_to_attribute()}",
            )
        if attribution.untraced and attribution.queued:
            yield Notice(
                "one_at_a_time",
                "Trials ran one at a time, because the service's model calls don't carry the "
                "`traceparent` header of the request. Pass it on to run them side by side.",
            )

    def _how_to_attribute(self) -> str:
        if self._kind == "python":
            return (
                "They came from a thread that no running trial started. Start threads within "
                "the trial, or give the work to a ThreadPoolExecutor."
            )
        return (
            "Have the system finish its calls before it answers, and have a service pass the "
            "request's `traceparent` header on to the model."
        )
