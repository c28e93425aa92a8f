"""The `chat` block: a model, as the system under test or as a judge."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from failrate.blocks import Code, Model, Text, Where
from failrate.experiment.parts import EnvironmentKind, System
from failrate.experiment.usercode import UserCode
from failrate.jsondata import JsonObject, as_text, to_json
from failrate.llm.reply import ToolCall
from failrate.llm.settings import ChatSettings
from failrate.llm.toolbox import Toolbox
from failrate.net.network import expand_headers, parse_url
from failrate.net.variables import expand, read_variable
from failrate.spec.connection import ConnectionSpec, build_connection, build_headers

_VARIABLE_NAME = re.compile(r"\$?\{?([A-Za-z_]\w*)\}?", re.ASCII)
_LIKE_A_KEY = re.compile(r"(?=.*[a-z])(?=.*\d).*[A-Za-z0-9]{16}.*")
_OURS_TO_SET = ("model", "messages", "input", "stream")


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) or callable(value) else value


def _check_seed(value: object) -> object:
    if isinstance(value, str) and value.lower().replace("-", "_") == "per_trial":
        return "per_trial"
    if value is not None and (type(value) is not int or not -(2**63) <= value < 2**63):
        raise ValueError("this is not a seed.\nGive a whole number, or `per_trial`.")
    return value


class MessageSpec(Model, extra="allow"):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Any = None
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: Text = None


class ChatSpec(ConnectionSpec):
    base_url: str = Field(description="The server's address, including /v1.")
    model: Text = Field(description="The model's name, or Azure's deployment.")
    protocol: Literal["openai", "responses", "anthropic"] = "openai"
    api_key_env: str | None = Field(None, description="The variable that holds the key.")
    system_prompt: str | None = None
    messages: list[MessageSpec] = Field(
        default_factory=list, description="Earlier turns, in Chat Completions shape."
    )
    tools: Annotated[list[Code], BeforeValidator(_listed)] = Field(
        default_factory=list, description="file.py:name, or a method of the environment."
    )
    max_steps: int = Field(10, ge=1, description="The most model calls for one user's message.")
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, ge=0, le=1)
    max_tokens: int | None = Field(None, ge=1, lt=2**31)
    seed: Annotated[int | Literal["per_trial"] | None, BeforeValidator(_check_seed)] = None
    extra: dict[str, Any] = Field(default_factory=dict, description="More keys for the request.")


def build_settings(raw: object, where: Where) -> ChatSettings:
    """The model that a `chat` block names. A variable that it needs must be set by now."""
    return _settings(_parse(raw, where), where)


def build_opening(raw: object, where: Where) -> list[JsonObject]:
    """A `chat` block's system prompt and earlier turns, as messages."""
    return _opening(_parse(raw, where), where)


def build_chat(raw: object, where: Where, environment: EnvironmentKind | None) -> System:
    from failrate.systems.chat import ChatSystem

    spec = _parse(raw, where)
    settings = _settings(spec, where)
    tools = [
        _tool(entry, where.at("tools", index), environment)
        for index, entry in enumerate(spec.tools)
    ]
    with where.at("tools"):
        toolbox = Toolbox(
            tools, bool(environment), environment.handle_type if environment else None
        )
    with where:
        return ChatSystem(settings, _opening(spec, where), toolbox, spec.max_steps)


def _parse(raw: object, where: Where) -> ChatSpec:
    if isinstance(raw, Mapping) and "api_key" in raw:
        raise where.at("api_key").error(
            "a key doesn't belong in a spec.",
            "Put it in an environment variable, and name that under `api_key_env:`.",
        )
    return where.parse(ChatSpec, raw)


def _settings(spec: ChatSpec, where: Where) -> ChatSettings:
    headers = build_headers(spec, where)
    with where.at("base_url"):
        parse_url(spec.base_url)
    with where.at("headers"):
        expand_headers(headers)
    with where.at("model") as place:
        model = expand(place.text(spec.model), secret=False)
    for key in _OURS_TO_SET:
        if spec.extra.get(key):
            raise where.at("extra", key).error(f"`extra` can't set `{key}`.", "Remove it.")
    return ChatSettings(
        base_url=spec.base_url,
        model=model,
        protocol=spec.protocol,
        api_key_env=spec.api_key_env and _key_variable(spec.api_key_env, where.at("api_key_env")),
        headers=headers,
        temperature=spec.temperature,
        top_p=spec.top_p,
        max_tokens=spec.max_tokens,
        seed=spec.seed,
        extra=to_json(spec.extra),
        connection=build_connection(spec, where),
    )


def _key_variable(written: str, where: Where) -> str:
    found = _VARIABLE_NAME.fullmatch(written.strip())
    if not found or (found[1] not in os.environ and _LIKE_A_KEY.fullmatch(found[1])):
        # Not quoted, since it is probably the key itself.
        raise where.error(
            "`api_key_env` takes the name of an environment variable, not the key.",
            "Write `api_key_env: MY_KEY`, and export MY_KEY=... in the shell.",
        )
    with where:
        read_variable(found[1])
    return found[1]


def _opening(spec: ChatSpec, where: Where) -> list[JsonObject]:
    prompt = to_json(spec.system_prompt)
    opening = [{"role": "system", "content": prompt}] if prompt else []
    earlier = [_message(item, where.at("messages", at)) for at, item in enumerate(spec.messages)]
    return [*opening, *earlier]


def _message(spec: MessageSpec, where: Where) -> JsonObject:
    """Check now what a server would answer with an error, and so with a failed trial."""
    message: JsonObject = to_json(spec.model_dump(exclude_unset=True))
    content = message.setdefault("content", None)
    if content is None and not spec.tool_calls:
        raise where.error(f"`{where.name}` has no `content`.", "Add `content:`.")
    if isinstance(content, (int, float)):
        message["content"] = where.at("content").text(content)
    elif content is not None and not _is_parts(content):
        message["content"] = as_text(content)
    if spec.role == "tool":
        if spec.tool_call_id is None:
            raise where.error(f"`{where.name}` has no `tool_call_id`.", "Give its call's id.")
        message["tool_call_id"] = str(spec.tool_call_id)
    for index, call in enumerate(message.get("tool_calls") or ()):
        message["tool_calls"][index] = _call(call, where.at("tool_calls", index))
    return message


def _is_parts(content: object) -> bool:
    return (
        isinstance(content, list)
        and bool(content)
        and all(isinstance(part, dict) and _is_part(part) for part in content)
    )


def _is_part(part: JsonObject) -> bool:
    if part.get("type") == "image_url":
        image = part.get("image_url")
        return isinstance(image, dict) and isinstance(image.get("url"), str)
    return isinstance(part.get("text"), str) if part.get("type") == "text" else "type" in part


def _call(call: JsonObject, where: Where) -> JsonObject:
    function = call.get("function")
    if "id" in call and isinstance(function, dict) and function.get("name"):
        read = ToolCall.read(str(call["id"]), function["name"], function.get("arguments"), ())
        if read.arguments is not None:
            function = {"name": read.name, "arguments": read.raw.strip() or "{}"}
            return {**call, "id": read.id, "type": "function", "function": function}
    raise where.error(
        f"`{where.name}` needs an id, a name, and arguments that are a JSON object.",
        "Write {id: call_1, function: {name: look_up, arguments: {order: 17}}}.",
    )


def _tool(entry: object, where: Where, environment: EnvironmentKind | None) -> UserCode | str:
    if not isinstance(entry, str) or ":" in entry:
        return where.load(entry)
    if environment is None or (environment.kind != "python" and not environment.handle_type):
        raise where.error(
            f"the tool `{entry}` would be a method of a Python environment, and there is none.",
            f"Write file.py:{entry} for a function, or add `environment: {{python: ...}}`.",
        )
    return entry
