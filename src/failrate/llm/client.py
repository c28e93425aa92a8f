"""`ChatClient`, which makes one model call at a time over any of the protocols."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from typing import Any

import aiohttp

from failrate.errors import RunAborted, SystemFailure
from failrate.experiment.trial import Trial
from failrate.jsondata import Json, JsonObject, dump_json, mapping, to_json
from failrate.llm.address import base_path, is_dated_azure, request_path, with_query
from failrate.llm.protocols import PROTOCOLS
from failrate.llm.reading import WRONG_SHAPE, read_reply, report_reply
from failrate.llm.reply import Reply
from failrate.llm.settings import ChatSettings
from failrate.llm.transport import ModelTransport
from failrate.net.diagnosis import Complaint, Rejected
from failrate.net.network import expand_headers, merge_headers, parse_url
from failrate.net.response import Response
from failrate.net.transport import succeeded
from failrate.net.variables import protect_named, read_variable

_GET_TIMEOUT = 10
_ANY_MODELS_LIMIT = 4096
_ABOUT_THE_LIMIT = re.compile("max_tokens|output tokens|in the completion")
_NOT_TAKEN = re.compile(
    "unsupported|not supported|n[o']t support|not permitted|not allowed|unknown|unrecogni[sz]ed"
    "|deprecated|must be|should be|range",
    re.IGNORECASE,
)
_ABOUT_A_SCHEMA = re.compile(r"response_format|json_schema|output_config|text\.format|structured")


class ParameterRejected(RunAborted):
    """The error for a setting that the server refuses.

    The server won't take a setting, so every trial would fail through no fault of the model.
    """

    def __init__(self, parameter: str, complaint: Complaint) -> None:
        cause = f"the server rejects the parameter `{parameter}` ({complaint})."
        super().__init__("bad_parameter", cause, "Change it, or leave it out of the spec.")
        self.parameter = parameter


class ChatClient:
    """A client for one model. Making one reads the keys, and a missing one is `BadInput`."""

    def __init__(self, settings: ChatSettings) -> None:
        self.settings = settings
        self._protocol = protocol = PROTOCOLS[settings.protocol]
        self._base = base = parse_url(settings.base_url)
        key = read_variable(settings.api_key_env) if settings.api_key_env else None
        given = expand_headers(settings.headers)
        protect_named(settings.extra)
        azure = key and settings.protocol != "anthropic" and is_dated_azure(base)
        headers = merge_headers(
            {"Content-Type": "application/json"},
            {"api-key": key or ""} if azure else protocol.headers(key, given),
            given,
        )
        self._transport = ModelTransport(base, headers, settings)
        path = request_path(base, settings.protocol, settings.model)
        self._url = self._transport.url(with_query(path, base))
        self._limit_name = protocol.LIMIT
        self._takes_schemas = True
        self._accepted: set[str] = set()
        chosen = {"temperature": settings.temperature, "top_p": settings.top_p}
        self._parameters = {
            **defaults_for(settings),
            **{name: value for name, value in chosen.items() if value is not None},
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return ChatClient, (self.settings,)

    async def complete(
        self,
        messages: Sequence[JsonObject],
        trial: Trial,
        *,
        tools: Sequence[JsonObject] = (),
        response_schema: JsonObject | None = None,
        seed: int | None = None,
        max_tokens: int | None = None,
    ) -> Reply:
        """One model call. `messages` and `tools` are in Chat Completions shape.

        `seed` and `max_tokens` replace the settings'. `response_schema` is dropped if the server
        rejects it. A cut or refused reply is returned, with its `finish`; anything else that
        goes wrong raises `SystemFailure`, `InvalidTrial` or `RunAborted`.
        """
        conversation = self._protocol.request(messages, tools)
        if seed is None:
            seed = trial.seed if self.settings.seed == "per_trial" else self.settings.seed
        max_tokens, ours = max_tokens or self.settings.max_tokens, None
        while True:
            options = self._options(seed, max_tokens or ours, response_schema)
            body = {"model": self.settings.model, **conversation, **options}
            try:
                response = await self._transport.send(
                    "POST", self._url, _encode(body), trial, _holds_a_reply
                )
            except Rejected as error:
                if lower := self._lower_limit(error.complaint, options, max_tokens):
                    ours = lower
                elif error.kind != "http_4xx" or not self._adapt(
                    error.complaint, options, response_schema is not None
                ):
                    raise
            else:
                self._accepted.update(options)
                reply = self._read(response, body)
                _report(reply, response, trial)
                return reply

    async def get_json(self, path: str) -> Json:
        """What the server says at `path`, or None if it has nothing there or can't be reached.

        `models` is under the base URL; `/props` is beside its final /v1.
        """
        under = base_path(self._base)
        path = under.removesuffix("/v1") + path if path.startswith("/") else f"{under}/{path}"
        url = self._transport.url(with_query(path, self._base))
        try:
            async with asyncio.timeout(_GET_TIMEOUT):
                response = await self._transport.exchange("GET", url)
            return response.json() if succeeded(response) else None
        except (aiohttp.ClientError, OSError, SystemFailure):
            return None

    async def close(self) -> None:
        await self._transport.close()

    def _options(self, seed: int | None, limit: int | None, schema: Json) -> JsonObject:
        options = self._parameters.copy()
        if limit is not None:
            options[self._limit_name] = limit
        if seed is not None and self._protocol.SEEDED:
            options["seed"] = seed
        if self.settings.stream:
            options["stream"] = True
            if self.settings.protocol == "openai":
                options["stream_options"] = {"include_usage": True}
        options.update(self.settings.extra)
        if schema is not None and self._takes_schemas:
            key = self._protocol.SCHEMA
            options[key] = {**self._protocol.schema_format(schema), **options.get(key, {})}
        return options

    def _lower_limit(self, complaint: Complaint, sent: JsonObject, given: int | None) -> int | None:
        """Half of a default token limit that is too high for this model, or for this prompt."""
        limit = sent.get("max_tokens", 0)
        if given or "max_tokens" in self.settings.extra or limit <= _ANY_MODELS_LIMIT:
            return None
        if complaint.status not in (400, 422) or not _ABOUT_THE_LIMIT.search(complaint.message):
            return None
        if "context" not in complaint.message:
            self._parameters["max_tokens"] = min(self._parameters["max_tokens"], limit // 2)
        return int(limit // 2)

    def _adapt(self, complaint: Complaint, sent: JsonObject, has_schema: bool) -> bool:
        """Change what we chose ourselves and the server rejects; say whether to ask again."""
        if complaint.status not in (400, 422):
            return False
        said = f"{complaint.parameter} {complaint.message}"
        extra, schema_key = self.settings.extra, self._protocol.SCHEMA
        ours = sent.keys() - extra.keys()
        # A server that wants the newer name says so. One that wants the older ignores the newer.
        renamable = self.settings.protocol == "openai" and "max_tokens" in ours
        if renamable and "max_completion_tokens" in said and _NOT_TAKEN.search(said):
            self._limit_name = "max_completion_tokens"
            return True
        with_schema = has_schema and sent.get(schema_key) != extra.get(schema_key)
        if with_schema and _ABOUT_A_SCHEMA.search(said):
            self._takes_schemas = False
            return True
        # Settings that were served before can't be the cause: this request is.
        for name in (name for name in sent if name not in self._accepted):
            named = re.search(rf"\b{re.escape(name)}\b", complaint.message)
            if name == complaint.parameter or (named and _NOT_TAKEN.search(complaint.message)):
                raise ParameterRejected(name, complaint)
        return False

    def _read(self, response: Response, sent: JsonObject) -> Reply:
        body, protocol = response.json(), self.settings.protocol
        try:
            return read_reply(protocol, body, sent, response.headers, self.settings.accept_finish)
        except WRONG_SHAPE:
            raise response.malformed(f"doesn't follow the {protocol} protocol") from None


def defaults_for(settings: ChatSettings) -> JsonObject:
    """What the protocol requires and the spec may leave out. A thinking budget adds to a limit."""
    defaults = PROTOCOLS[settings.protocol].DEFAULTS
    budget = mapping(settings.extra.get("thinking")).get("budget_tokens")
    if "max_tokens" in defaults and type(budget) is int:
        return {**defaults, "max_tokens": max(defaults["max_tokens"], budget + _ANY_MODELS_LIMIT)}
    return defaults


def _encode(body: JsonObject) -> bytes:
    try:
        return dump_json(body)
    except TypeError:
        return dump_json(to_json(body))


def _holds_a_reply(response: Response) -> bool:
    """Whether it is a success. A gateway that fails after sending its headers says so in a 200."""
    if not succeeded(response):
        return False
    if b'"error"' not in response.body:
        return True
    body = response.json()
    return not (isinstance(body, dict) and body.get("error"))


def _report(reply: Reply, response: Response, trial: Trial) -> None:
    event = report_reply(reply, trial)
    if response.fault:
        event["fault"] = response.fault
    if response.first_token_s is not None:
        event["first_token_s"] = response.first_token_s
        trial.observe(first_token_s=response.first_token_s)
    trial.add_event(event)
