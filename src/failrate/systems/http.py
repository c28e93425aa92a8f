"""A system that is a web service: one request for each trial."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from failrate.errors import BadInput, InvalidTrial
from failrate.experiment.case import Case
from failrate.experiment.parts import System
from failrate.experiment.trial import Trial
from failrate.jsondata import Json, JsonObject
from failrate.net.diagnosis import diagnose_service
from failrate.net.network import Connection, shown_address
from failrate.net.request_template import BodyTemplate, HeadersTemplate, UrlTemplate
from failrate.net.response import Response, decode_json
from failrate.net.transport import Transport, succeeded


@dataclass(frozen=True, kw_only=True)
class HttpSettings:
    """As the spec has them, so with `${NAME}` and never its value."""

    url: str
    method: str
    headers: Mapping[str, str]
    body: Json
    """None for no body."""
    output: str | None
    accept: frozenset[int]
    connection: Connection


class HttpSystem(System):
    kind = "http"
    paces_itself = True

    def __init__(self, settings: HttpSettings) -> None:
        self.settings = settings
        self._url = UrlTemplate(settings.url)
        self._headers = HeadersTemplate(settings.headers)
        self._body = None
        if settings.body is not None:
            given = {name.lower(): value for name, value in settings.headers.items()}
            self._body = BodyTemplate(settings.body, given.get("content-type", "json"))
        self._output = jmespath.compile(settings.output) if settings.output else None
        usual = {"Content-Type": "application/json"} if self._body else {}
        self._transport = Transport(
            self._url.server, settings.url, usual, settings.connection, diagnose_service
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return HttpSystem, (self.settings,)

    def prepare(self, case: Case) -> None:
        self._fill(case.input, Trial(case))

    async def run(self, input: Json, trial: Trial, env: object) -> object:
        try:
            target, headers, body = self._fill(input, trial)
        except BadInput as error:
            raise InvalidTrial(f"no request could be made: {error.cause}") from None
        url = self._transport.url(target)
        response = await self._transport.send(
            self.settings.method, url, body, trial, self._is_answer, headers
        )
        observed: JsonObject = {"status": response.status}
        if request_id := response.request_id:
            observed["request_id"] = request_id
        trial.observe(**observed)
        return self._read(response)

    def _fill(self, input: Json, trial: Trial) -> tuple[str, dict[str, str], bytes | None]:
        facts = {"case_id": trial.case_id, "repeat": trial.repeat, "seed": trial.seed}
        names = {"input": input, "case": {**vars(trial.case), "input": input}, "trial": facts}
        body = self._body.fill(names) if self._body else None
        return self._url.target(names), self._headers.fill(names), body

    def _is_answer(self, response: Response) -> bool:
        return succeeded(response) or response.status in self.settings.accept

    def _read(self, response: Response) -> Json:
        if self._output is not None:
            try:
                output = self._output.search(response.json())
            except JMESPathError:
                output = None
            if output is None:
                raise response.malformed(f"has nothing at `{self.settings.output}`")
            return output
        media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type.endswith(("/json", "+json")) and response.body:
            return response.json()
        if response.body.lstrip().startswith((b"{", b"[")):
            with contextlib.suppress(ValueError):
                return decode_json(response.body)
        return response.text

    def controlled(self) -> JsonObject:
        settings = self.settings
        retries = settings.connection.retries
        return {"url": shown_address(settings.url), "method": settings.method, "retries": retries}

    def latent(self) -> list[str]:
        return [
            "everything behind the address: its code, models, prompts and data",
            "state that the service keeps between requests, such as caches and sessions",
        ]

    async def close(self) -> None:
        await self._transport.close()
