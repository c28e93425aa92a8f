"""The HTTP client for a model's server. It records each call, joins streams and injects faults."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import SplitResult
from weakref import WeakKeyDictionary

import aiohttp
from yarl import URL

from failrate.experiment.exchange import Exchange
from failrate.experiment.model_fault import ModelFault
from failrate.experiment.trial import Trial
from failrate.jsondata import dump_json
from failrate.llm import faults
from failrate.llm.diagnosis import diagnose_model
from failrate.llm.reading import WRONG_SHAPE
from failrate.llm.settings import ChatSettings
from failrate.llm.streams import assemble, first_token_at
from failrate.net.diagnosis import Complaint, Diagnosis, Recourse, Rejected
from failrate.net.response import Response
from failrate.net.transport import StreamCut, Transport, succeeded


class ModelTransport(Transport):
    """A successful response that it gives always holds the protocol's plain body."""

    is_a_model = True

    def __init__(self, url: SplitResult, headers: Mapping[str, str], settings: ChatSettings):
        super().__init__(url, settings.base_url, headers, settings.connection, _diagnose)
        self._protocol, self._streams = settings.protocol, settings.stream
        self._requests: WeakKeyDictionary[Trial, int] = WeakKeyDictionary()

    async def _exchange_in(
        self,
        trial: Trial,
        method: str,
        url: URL,
        body: bytes | None,
        headers: Mapping[str, str] | None,
    ) -> Response:
        fault = self._due_fault(trial)
        arrivals: list[tuple[int, float]] = []

        async def send(call: Exchange) -> None:
            if fault is not None and not faults.needs_reply(fault, self._streams):
                # A `chat` system has no limit of its own on a request, so it isn't kept waiting.
                answer = faults.refusal(fault, self._protocol, held_s=0)
                await asyncio.sleep(answer.delay_s)
            else:
                real = await self.exchange(method, url, call.request or None, headers)
                call.answer(real.status, real.headers, real.body)
                if fault is None:
                    arrivals.extend(real.arrivals)
                    return
                answer = faults.spoil(fault, self._protocol, real.status, real.headers, real.body)
            call.answer(answer.status, answer.headers, answer.body)
            call.fault = fault.kind if answer.struck else None
            if answer.abort or not answer.status:
                call.error = "StreamCut" if answer.abort else "ServerDisconnectedError"

        call = Exchange(self._protocol, method, url.raw_path_qs, body or b"")
        await trial.exchange(call, send)
        if call.error:  # Injected, or replayed.
            if call.fault:
                _log_failed(trial, call.fault, "the connection was dropped")
            raise _error_named(call.error)
        response = Response(call.status, call.headers, call.reply, arrivals, call.fault)
        if not succeeded(response):
            if call.fault:
                _log_failed(trial, call.fault, str(Complaint.read(response)))
        elif self._streams or "event-stream" in response.headers.get("content-type", ""):
            return self._joined(response, trial)
        return response

    def _due_fault(self, trial: Trial) -> ModelFault | None:
        if not isinstance(trial.fault, ModelFault) or trial.caller != "system":
            return None
        number = self._requests[trial] = self._requests.get(trial, 0) + 1
        return trial.fault if trial.fault.strikes(number) else None

    def _joined(self, response: Response, trial: Trial) -> Response:
        try:
            whole = assemble(self._protocol, response.body)
        except WRONG_SHAPE:
            raise response.malformed(f"doesn't follow the {self._protocol} protocol") from None
        if not whole.ended and not whole.error:
            raise StreamCut
        first = first_token_at(response.body) if whole.streamed else None
        if whole.error and first:  # The model was reached, so this is no error of the set-up.
            trial.observe(finish_reason="error")
        plain = {"error": whole.error} if whole.error else whole.body
        return replace(response, body=dump_json(plain), first_token_s=response.time_of(first))


def _diagnose(response: Response, address: str) -> Diagnosis:
    """An injected error is the experiment: only the system's own `retries` get past it."""
    if response.fault:
        return Diagnosis(Rejected(Complaint.read(response)), Recourse.RETRY)
    return diagnose_model(response, address)


def _error_named(name: str) -> aiohttp.ClientError:
    """An error that is retried and reported as the recorded one of this class was."""
    if name.startswith(("ClientConnector", "ClientProxy", "ClientHttpProxy", "ConnectionTimeout")):
        return aiohttp.ConnectionTimeoutError()
    return StreamCut() if name == "StreamCut" else aiohttp.ServerDisconnectedError()


def _log_failed(trial: Trial, fault: str, why: str) -> None:
    trial.add_event(
        {"type": "model_call", "finish": "error", "reason": why, "usage": {}, "fault": fault}
    )
