"""The `chat` block, which names the model of a system, judge or probe, and its `ChatSettings`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal

from failrate.jsondata import Json, JsonObject, as_text, to_json
from failrate.kinds import Before, Block, Key, Schema, Text, given_keys
from failrate.llm.reply import ToolCall
from failrate.net.network import (
    Connection,
    ConnectionSpec,
    build_connection,
    build_headers,
    expand_headers,
    parse_url,
)
from failrate.net.variables import expand, read_variable
from failrate.redaction import MASK

if TYPE_CHECKING:
    from failrate.blocks import Where


_VARIABLE_NAME = re.compile(r"\$?\{?([A-Za-z_]\w*)\}?", re.ASCII)
_LIKE_A_KEY = re.compile(r"(?=.*[a-z])(?=.*\d).*[A-Za-z0-9]{16}.*")
_OURS_TO_SET = ("model", "messages", "input", "stream")


Tool = Annotated[
    Any,
    Schema({"type": ["string", "object"], "examples": ["app.py:f", {"mcp": {"command": ["./s"]}}]}),
]


def _listed(value: object) -> object:
    return [value] if isinstance(value, (str, Mapping)) or callable(value) else value


def _check_seed(value: object) -> object:
    if isinstance(value, str) and value.lower().replace("-", "_") == "per_trial":
        return "per_trial"
    if value is not None and (type(value) is not int or not -(2**63) <= value < 2**63):
        raise ValueError("this is not a seed.\nGive a whole number, or `per_trial`.")
    return value


class MessageSpec(Block):
    other_keys = True

    role: Literal["system", "developer", "user", "assistant", "tool"] = Key(
        description="Who wrote the message."
    )
    content: Any = Key(None, description="Its text, or a list of parts.")
    tool_calls: list[dict[str, Any]] | None = Key(
        None, description="The calls in an assistant's message."
    )
    tool_call_id: Text = Key(None, description="The call that a tool's message answers.")


class ChatSpec(ConnectionSpec):
    base_url: str = Key(
        description="The server's address, including `/v1`. For Azure, use "
        "`https://HOST/openai/v1` or "
        "`https://HOST/openai/deployments/NAME?api-version=V`."
    )
    model: Text = Key(description="The model's name, or Azure's deployment.")
    protocol: Literal["openai", "responses", "anthropic"] = Key(
        "openai",
        description="The API: Chat Completions, OpenAI's Responses, or Anthropic's Messages. "
        "Anthropic's version is 2023-06-01. If `headers` names a later one, the key "
        "is sent as a bearer token.",
    )
    api_key_env: str | None = Key(
        None, description="The environment variable that holds the key. Without it, none is sent."
    )
    system_prompt: str | None = Key(
        None, description="The instructions that come before each case."
    )
    messages: list[MessageSpec] = Key(
        default_factory=list,
        description="Earlier turns, in Chat Completions shape on every protocol.",
    )
    tools: Annotated[list[Tool], Before(_listed)] = Key(
        default_factory=list,
        description="Each is `file.py:name`, a method of the environment, or `{mcp: ...}`.",
    )
    max_steps: int = Key(
        10,
        ge=1,
        description="The most model calls for one user message. Past it, the trial fails as "
        "`max_steps`.",
    )
    temperature: float | None = Key(None, ge=0, description="Sent only if set.")
    top_p: float | None = Key(None, ge=0, le=1, description="Sent only if set.")
    max_tokens: int | None = Key(
        None,
        ge=1,
        lt=2**31,
        description="Sent only if set, and as `max_completion_tokens` if the model asks for that. "
        "llama.cpp has no limit of its own. `anthropic` requires one, so there the "
        "default is 16,384, or 4,096 more than a thinking budget, halved as far as "
        "4,096 for a model that takes less.",
    )
    seed: Annotated[int | Literal["per_trial"] | None, Before(_check_seed)] = Key(
        None,
        description="A number, or `per_trial` for each trial's own seed. One fixed seed makes the "
        "repeats copies of each other. Anthropic's API and OpenAI's Responses take "
        "none.",
    )
    stream: bool = Key(
        False,
        description="If true, the reply is streamed, and the time to its first token is recorded "
        "as `first_token_s`.",
    )
    extra: dict[str, Any] = Key(
        default_factory=dict,
        description="More keys for the request's body, such as `reasoning_effort`. OpenAI stores "
        "Responses unless this has `store: false`.",
    )
    accept_finish: Annotated[list[str], Before(_listed)] = Key(
        default_factory=list,
        description="Finish reasons that this server uses for a normal end. An unknown one fails "
        "the trial as `unknown_end`.",
    )


@dataclass(frozen=True, kw_only=True)
class ChatSettings:
    """Which model to ask, and how. It holds variables' names, never a key, so it may be printed."""

    base_url: str
    model: str
    protocol: str = "openai"
    api_key_env: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    seed: int | Literal["per_trial"] | None = None
    stream: bool = False
    extra: Mapping[str, Json] = field(default_factory=dict)
    accept_finish: tuple[str, ...] = ()
    connection: Connection = field(default_factory=Connection)


def parse_chat(raw: object, where: Where) -> ChatSpec:
    if isinstance(raw, Mapping) and "api_key" in raw:
        raise where.at("api_key").error(
            "a key doesn't belong in a spec.",
            "Put it in an environment variable, and name that under `api_key_env:`.",
        )
    return where.parse(ChatSpec, raw)


def build_settings(spec: ChatSpec, where: Where) -> ChatSettings:
    """The model that a `chat` block names. A variable that it needs must be set by now."""
    headers = build_headers(spec, where)
    _refuse_masked({**headers, **spec.extra, "base_url": spec.base_url, "proxy": spec.proxy}, where)
    with where.at("base_url"):
        parse_url(spec.base_url)
    with where.at("headers"):
        expand_headers(headers)
    with where.at("model") as place:
        model = expand(place.text(spec.model), secret=False)
    for name in _OURS_TO_SET:
        if spec.extra.get(name):
            remedy = "Write `stream: true` beside `extra`." if name == "stream" else "Remove it."
            raise where.at("extra", name).error(f"`extra` can't set `{name}`.", remedy)
    return ChatSettings(
        base_url=spec.base_url,
        model=model,
        protocol=spec.protocol,
        stream=spec.stream,
        api_key_env=spec.api_key_env and _key_variable(spec.api_key_env, where.at("api_key_env")),
        headers=headers,
        temperature=spec.temperature,
        top_p=spec.top_p,
        max_tokens=spec.max_tokens,
        seed=spec.seed,
        extra=to_json(spec.extra),
        accept_finish=tuple(spec.accept_finish),
        connection=build_connection(spec, where),
    )


def _refuse_masked(settings: Mapping[str, object], where: Where) -> None:
    """A run stores a key that was written out as a mask, which must not be sent in its place."""
    if masked := [name for name, value in settings.items() if MASK in str(value)]:
        raise where.error(
            f"the key in `{masked[0]}` is {MASK}, since a run doesn't store keys.",
            "Keep the key in a variable, and name it with `api_key_env` or ${NAME}.",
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


def build_opening(spec: ChatSpec, where: Where) -> list[JsonObject]:
    """A `chat` block's system prompt and earlier turns, as messages."""
    prompt = to_json(spec.system_prompt)
    opening = [{"role": "system", "content": prompt}] if prompt else []
    earlier = [_message(item, where.at("messages", at)) for at, item in enumerate(spec.messages)]
    return [*opening, *earlier]


def _message(spec: MessageSpec, where: Where) -> JsonObject:
    """One earlier turn, checked now for what a server would refuse, and so fail every trial."""
    message: JsonObject = to_json(given_keys(spec))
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
