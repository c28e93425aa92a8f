"""The `http` system: a web service, which gets one request for each trial or each turn."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import jmespath
from jmespath.exceptions import JMESPathError

from failrate.errors import BadInput, InvalidTrial
from failrate.events import tool_call
from failrate.experiment.case import Case
from failrate.experiment.conversation import Turn, content_of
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
from failrate.systems.http_session import Session
from failrate.systems.http_stream import Joined, StreamReader

if TYPE_CHECKING:
    from failrate.blocks import Where

Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE"],
    Before(lambda value: value.upper() if isinstance(value, str) else value),
]
_PATHS = {"output": "choices[0].text", "stream": "delta.text", "stream_end": "type == 'done'"}
_SENDS_THE_MESSAGE = re.compile(r"\{[{%][^}]*(?<![.\w])(messages?|input)\b")


class HttpSpec(ConnectionSpec):
    url: str = Key(
        description="The address. It may hold `${NAME}` and, after the host, templates such as "
        "`{{ input.name }}`, whose values are escaped."
    )
    method: Method = Key("POST", description="The request's method.")
    body: Any = Key(
        None,
        description="A template, by default the input. It is sent as JSON unless a `Content-Type` "
        "header asks for a form or text. Templates see `input`, `case` and `trial` "
        "(`case_id`, `repeat`, `seed`, `session`).",
    )
    output: str | None = Key(
        None,
        description="A JMESPath to the output in the reply. Finding nothing there is a failure. "
        "By default, the whole reply. For a model's stream, it reads the body that "
        "would have been sent unstreamed.",
    )
    stream: str | Literal[False] | None = Key(
        None,
        description="A JMESPath to the text in each event of a stream, or false to leave the "
        "events unjoined. An event's name is under `event`, so a filter such as "
        "`event == 'token' && text` works.",
    )
    stream_end: str | None = Key(
        None,
        description="A JMESPath that is true of a stream's last event, such as `data == '[DONE]'`.",
    )
    accept: list[Annotated[int, Limits(ge=300, le=599)]] = Key(
        default_factory=list,
        description="Statuses other than 2xx that are answers for the checks to judge, such as "
        "`[403, 404]`.",
    )
    conversation: bool | None = Key(None, description="If true, one request is sent for each turn.")
    keep: dict[str, str] = Key(
        default_factory=dict,
        description="Values to carry from a reply into later turns, as `{{ kept.NAME }}`. Each is "
        "a JMESPath into the reply's JSON, its stream's events or its `headers`. "
        "Until one is found it is null in a body and empty in a URL, and an empty "
        "header is left out.",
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
    conversation: bool = False
    keep: Mapping[str, str] = field(default_factory=dict)


class HttpSystem(System):
    kind = "http"
    paces_itself = True

    class Keys(Block):
        http: HttpSpec | None = Key(None, description="A web service.")

    @classmethod
    def build_for_turns(cls, value: Any, where: Where, environment: EnvironmentKind | None) -> Self:
        block = {"url": value} if isinstance(value, str) else value
        if where.parse(HttpSpec, block).conversation is False:
            cause = "`conversation` is false here, but the spec has a conversation."
            raise where.at("conversation").error(cause, "Remove this, or the top-level key.")
        return cls.build({**block, "conversation": True}, where, environment)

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
            _check_path(getattr(spec, key) or "@", example, where.at(key))
        for name, path in spec.keep.items():
            _check_path(path, 'conversation.id or headers."x-id"', where.at("keep", name))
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
            conversation=bool(spec.conversation),
            keep=spec.keep,
        )
        if spec.keep and not spec.conversation:
            cause = "`keep` carries a value to the next turn, and there is only one request."
            raise where.at("keep").error(cause, "Add `conversation: true`.")
        written = str([spec.url, headers, settings.body])
        if spec.conversation and not _SENDS_THE_MESSAGE.search(written):
            cause = "the request doesn't hold the turn's message, so every turn would be the same."
            raise where.at("body").error(cause, 'Put "{{ message }}" in the body or the URL.')
        with where.at("body"):
            return cls(settings)

    def __init__(self, settings: HttpSettings) -> None:
        self.settings = settings
        self.converses = settings.conversation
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
        if not self.converses:
            self._fill({"input": case.input}, Trial(case))
        elif case.turns:
            self._fill(_names_in(Turn(case.turns[0])), Trial(case), self._new_session())
        else:
            first = Turn("" if case.input is None else case.input)
            self._fill(_names_in(first), Trial(case), self._new_session())

    async def run(self, input: Json, trial: Trial, env: object) -> object:
        return await self._request({"input": input}, trial)

    async def take_turn(self, turn: Turn, trial: Trial, env: object) -> object:
        if not turn.earlier:
            trial.memory = self._new_session()
            trial.observe(session=trial.session)
        elif unset := [name for name, value in trial.memory.kept.items() if value is None]:
            trial.warn(
                "nothing_kept",
                f"In `{trial.case_id}`, no earlier reply had a value at "
                f"`{self.settings.keep[unset[0]]}`, so a later turn was sent without "
                f"`kept.{unset[0]}`. Check that path under `keep`.",
            )
        return await self._request(_names_in(turn), trial, trial.memory)

    def _new_session(self) -> Session:
        return Session(self.settings.keep, self._url.server.hostname or "")

    async def _request(
        self, names: JsonObject, trial: Trial, session: Session | None = None
    ) -> object:
        try:
            target, headers, body = self._fill(names, trial, session)
        except BadInput as error:
            raise InvalidTrial(f"no request could be made: {error.cause}") from None
        if trial.redirect is not None:
            headers = {**headers, "traceparent": trial.redirect.traceparent}
        url = self._transport.url(target)
        if session is not None:
            headers = session.with_cookies(str(url), headers)
        response = await self._transport.send(
            self.settings.method, url, body, trial, self._is_answer, headers
        )
        observed: JsonObject = {"status": response.status}
        if request_id := response.request_id:
            observed["request_id"] = request_id
        trial.observe(**observed)
        if session is not None:
            session.take_cookies(str(url), response)
            if self.settings.keep:
                session.keep_from(response, self._stream.values(response, self._output is not None))
        if self.settings.stream is not False and succeeded(response):
            joined = self._stream.read(response, has_output=self._output is not None)
            if joined is not None:
                return self._read_stream(joined, response, trial)
        return self._read(response)

    def _fill(
        self, names: JsonObject, trial: Trial, session: Session | None = None
    ) -> tuple[str, dict[str, str], bytes | None]:
        facts = {"case_id": trial.case_id, "repeat": trial.repeat, "seed": trial.seed}
        case = {**vars(trial.case), **({} if session else names)}
        del case["user"]  # The simulated user's instructions are private.
        names = {**names, "case": case, "trial": {**facts, "session": trial.session}}
        if session is not None:
            names["kept"] = session.kept
        body = self._body.fill(names) if self._body else None
        if session is None:
            return self._url.target(names), self._headers.fill(names), body
        # A value that no reply has given yet is null in a body, and left out of a line of text.
        names["kept"] = {name: "" if v is None else v for name, v in session.kept.items()}
        headers = {name: value for name, value in self._headers.fill(names).items() if value}
        return self._url.target(names), headers, body

    def _is_answer(self, response: Response) -> bool:
        return succeeded(response) or response.status in self.settings.accept

    def _read_stream(self, joined: Joined, response: Response, trial: Trial) -> Json:
        if (seconds := response.time_of(joined.first_token_at)) is not None:
            trial.observe(first_token_s=seconds)
        for call in joined.calls:
            trial.log({**tool_call(call.name, call.arguments or {}), "unconfirmed": True})
        if self._output is not None and joined.body is not None:
            return self._pick(joined.body, response)
        if joined.calls and not joined.text.strip():
            return joined.body  # The calls are all that it said, so no text can stand for it.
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


def _names_in(turn: Turn) -> JsonObject:
    """What a template knows of a turn."""
    history, said = turn.history, turn.message
    messages = [*history, {"role": "user", "content": content_of(said)}]
    return {"input": said, "message": said, "history": history, "messages": messages}


def _check_path(path: str, example: str, where: Where) -> None:
    try:
        jmespath.compile(path)
    except ValueError:
        cause = f"`{path}` is not a JMESPath expression."
        raise where.error(cause, f"Write one such as {example}.") from None
