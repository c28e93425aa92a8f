"""The `http` system: a web service, which gets one request for each trial."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import jmespath
from jmespath.exceptions import JMESPathError

from failrate.errors import BadInput, InvalidTrial
from failrate.events import tool_call
from failrate.experiment.case import Case
from failrate.experiment.parts import EnvironmentKind, System
from failrate.experiment.trial import Trial
from failrate.jsondata import Json, JsonObject, to_json
from failrate.kinds import Before, Block, Key, Limits
from failrate.net.diagnosis import diagnose_service
from failrate.net.network import (
    Connection,
    ConnectionSpec,
    build_connection,
    build_headers,
    shown_address,
)
from failrate.net.request_template import BodyTemplate, HeadersTemplate, UrlTemplate
from failrate.net.response import Response, decode_json
from failrate.net.transport import Transport, succeeded
from failrate.systems.http_stream import Joined, StreamReader

if TYPE_CHECKING:
    from failrate.blocks import Where

Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE"],
    Before(lambda value: value.upper() if isinstance(value, str) else value),
]
_PATHS = {"output": "choices[0].text", "stream": "delta.text", "stream_end": "type == 'done'"}


class HttpSpec(ConnectionSpec):
    url: str = Key(description="It may hold ${NAME} and, after the host, {{ input.name }}.")
    method: Method = "POST"
    body: Any = Key(None, description="A template. By default, the input as JSON.")
    output: str | None = Key(None, description="A JMESPath into the reply.")
    stream: str | Literal[False] | None = Key(
        None, description="A JMESPath into each event of a stream. The pieces are joined."
    )
    stream_end: str | None = Key(None, description="A JMESPath that is true of the last event.")
    accept: list[Annotated[int, Limits(ge=300, le=599)]] = Key(
        default_factory=list, description="Statuses other than 2xx that are answers, not errors."
    )


@dataclass(frozen=True, kw_only=True)
class HttpSettings:
    """The settings of an `http` system. They hold `${NAME}`, never its value."""

    url: str
    method: str
    headers: Mapping[str, str]
    body: Json
    """None for no body."""
    output: str | None
    stream: str | Literal[False] | None = None
    stream_end: str | None = None
    accept: frozenset[int]
    connection: Connection


class HttpSystem(System):
    kind = "http"
    paces_itself = True

    class Keys(Block):
        http: HttpSpec | None = None

    @classmethod
    def build(cls, value: Any, where: Where, environment: EnvironmentKind | None) -> Self:
        block = {"url": value} if isinstance(value, str) else value
        spec = where.parse(HttpSpec, block)
        headers = build_headers(spec, where)
        with where.at("url"):
            UrlTemplate(spec.url)
        with where.at("headers"):
            HeadersTemplate(headers)
        for key, example in _PATHS.items():
            try:
                jmespath.compile(getattr(spec, key) or "@")
            except ValueError:
                cause = f"`{getattr(spec, key)}` is not a JMESPath expression."
                raise where.at(key).error(cause, f"Write one such as {example}.") from None
        has_default_body = "body" not in block and spec.method != "GET"
        settings = HttpSettings(
            url=spec.url,
            method=spec.method,
            headers=headers,
            body="{{ input }}" if has_default_body else to_json(spec.body),
            output=spec.output,
            stream=spec.stream,
            stream_end=spec.stream_end,
            accept=frozenset(spec.accept),
            connection=build_connection(spec, where),
        )
        with where.at("body"):
            return cls(settings)

    def __init__(self, settings: HttpSettings) -> None:
        self.settings = settings
        self._url = UrlTemplate(settings.url)
        self._headers = HeadersTemplate(settings.headers)
        self._body = None
        if settings.body is not None:
            given = {name.lower(): value for name, value in settings.headers.items()}
            self._body = BodyTemplate(settings.body, given.get("content-type", "json"))
        self._output = jmespath.compile(settings.output) if settings.output else None
        self._stream = StreamReader(settings.stream or None, settings.stream_end)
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
        if trial.redirect is not None:
            headers = {**headers, "traceparent": trial.redirect.traceparent}
        url = self._transport.url(target)
        response = await self._transport.send(
            self.settings.method, url, body, trial, self._is_answer, headers
        )
        observed: JsonObject = {"status": response.status}
        if request_id := response.request_id:
            observed["request_id"] = request_id
        trial.observe(**observed)
        if self.settings.stream is not False and succeeded(response):
            joined = self._stream.read(response, has_output=self._output is not None)
            if joined is not None:
                return self._read_stream(joined, response, trial)
        return self._read(response)

    def _fill(self, input: Json, trial: Trial) -> tuple[str, dict[str, str], bytes | None]:
        facts = {"case_id": trial.case_id, "repeat": trial.repeat, "seed": trial.seed}
        names = {"input": input, "case": {**vars(trial.case), "input": input}, "trial": facts}
        body = self._body.fill(names) if self._body else None
        return self._url.target(names), self._headers.fill(names), body

    def _is_answer(self, response: Response) -> bool:
        return succeeded(response) or response.status in self.settings.accept

    def _read_stream(self, joined: Joined, response: Response, trial: Trial) -> Json:
        if (seconds := response.time_of(joined.first_token_at)) is not None:
            trial.observe(first_token_s=seconds)
        for call in joined.calls:
            trial.log({**tool_call(call.name, call.arguments or {}), "unconfirmed": True})
        if self._output is not None and joined.body is not None:
            return self._pick(joined.body, response)
        return joined.text

    def _pick(self, body: Json, response: Response) -> Json:
        with contextlib.suppress(JMESPathError):
            if self._output is not None and (output := self._output.search(body)) is not None:
                return output
        raise response.malformed(f"has nothing at `{self.settings.output}`")

    def _read(self, response: Response) -> Json:
        if self._output is not None:
            return self._pick(response.json(), response)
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
