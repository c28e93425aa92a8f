"""The `chat` system: a model behind an API, with the loop that runs its tools."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from failrate.errors import BadInput, SystemFailure
from failrate.events import message
from failrate.experiment.case import Case
from failrate.experiment.conversation import Turn, content_of
from failrate.experiment.parts import EnvironmentKind, System
from failrate.experiment.trial import Trial
from failrate.experiment.usercode import UserCode
from failrate.jsondata import Json, JsonObject, as_text, digest
from failrate.kinds import Block, Key
from failrate.llm.client import ChatClient, defaults_for
from failrate.llm.mcp.settings import build_server
from failrate.llm.protocols import PROTOCOLS
from failrate.llm.reply import Reply
from failrate.llm.settings import ChatSettings, ChatSpec, build_opening, build_settings, parse_chat
from failrate.llm.toolbox import Toolbox, refuse
from failrate.net.network import shown_address
from failrate.redaction import redact_json
from failrate.text import plural

if TYPE_CHECKING:
    from failrate.blocks import Where


class ChatSystem(System):
    kind = "chat"
    logs_tool_calls = True
    paces_itself = True
    never_labels = (
        "temperature",
        "top_p",
        "max_tokens",
        "system_prompt",
        "tools",
        "messages",
        "api_key_env",
    )

    class Keys(Block):
        chat: ChatSpec | None = Key(
            None, description="A model behind an API, with tools that failrate runs."
        )

    @classmethod
    def build(cls, value: Any, where: Where, environment: EnvironmentKind | None) -> Self:
        spec = parse_chat(value, where)
        settings = build_settings(spec, where)
        tools, servers = [], []
        for index, entry in enumerate(spec.tools):
            if isinstance(entry, Mapping):
                servers.append(build_server(entry, where.at("tools", index)))
            else:
                tools.append(_tool(entry, where.at("tools", index), environment))
        with where.at("tools"):
            toolbox = Toolbox(
                tools, bool(environment), environment.handle_type if environment else None, servers
            )
        with where:
            return cls(settings, build_opening(spec, where), toolbox, spec.max_steps)

    @classmethod
    def build_for_turns(cls, value: Any, where: Where, environment: EnvironmentKind | None) -> Self:
        system = cls.build(value, where, environment)
        system.converses = True
        return system

    def __init__(
        self,
        settings: ChatSettings,
        opening: Sequence[JsonObject],
        toolbox: Toolbox,
        max_steps: int,
    ) -> None:
        self.client = ChatClient(settings)
        self.opening = opening
        self.toolbox = toolbox
        self.max_steps = max_steps
        self.runs_on_loop = toolbox.is_async
        self.has_servers = bool(toolbox.servers)

    async def start_servers(self, trial: Trial, env: object) -> None:
        await self.toolbox.connect(trial, env)

    async def stop_servers(self, trial: Trial) -> None:
        await self.toolbox.disconnect(trial)

    def prepare(self, case: Case) -> None:
        if case.input is None and not self.converses:
            raise BadInput(f"the case `{case.id}` has nothing to say.", "Give it an `input`.")

    async def run(self, input: Json, trial: Trial, env: object) -> object:
        return await self._answer(input, list(self.opening), trial, env)

    def takes_turns(self, case: Case) -> bool:
        return self.converses or bool(case.turns)

    async def take_turn(self, turn: Turn, trial: Trial, env: object) -> object:
        if not turn.earlier:
            trial.memory = list(self.opening)
        return await self._answer(turn.message, trial.memory, trial, env)

    async def _answer(
        self, said: Json, messages: list[JsonObject], trial: Trial, env: object
    ) -> str:
        """Add the user's message and all that follows from it, and return the closing text."""
        content = as_text(content_of(said))
        messages.append({"role": "user", "content": content})
        trial.add_event(message("user", content))
        tools = self.toolbox.descriptions(trial, env)
        paused = ""
        for _ in range(self.max_steps):
            reply = await self.client.complete(messages, trial, tools=tools)
            if reply.text:
                trial.add_event(message("assistant", reply.text))
            _require_usable(reply, trial)
            messages.append(reply.message)
            if not reply.tool_calls and reply.finish != "pause":
                return paused + reply.text
            paused = paused + reply.text if reply.finish == "pause" else ""
            for call in reply.tool_calls:
                messages.append(await self.toolbox.answer(call, trial, env))
        steps = plural(self.max_steps, "model call")
        raise SystemFailure("max_steps", f"the model had no final answer after {steps} (max_steps)")

    def controlled(self) -> JsonObject:
        settings = self.client.settings
        chosen = {
            "base_url": shown_address(settings.base_url),
            "model": settings.model,
            "protocol": settings.protocol,
            "prompt_hash": digest(self.opening) if self.opening else None,
            "tools": self.toolbox.names or None,
            "max_steps": self.max_steps,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "max_tokens": settings.max_tokens,
            "seed": settings.seed if PROTOCOLS[settings.protocol].SEEDED else None,
            "stream": settings.stream or None,
            "retries": settings.connection.retries,
            "extra": dict(settings.extra) or None,
        }
        set_ones = {name: value for name, value in chosen.items() if value is not None}
        return dict(redact_json({**defaults_for(settings), **set_ones}))

    def latent(self) -> list[str]:
        settings, controlled = self.client.settings, self.controlled()
        fixed = {*controlled, *settings.extra}
        unset = [name for name in ("temperature", "top_p", "max_tokens") if name not in fixed]
        if "seed" in fixed:
            sampling = "whether the server honours the seed"
        elif settings.seed is not None:
            sampling = f"sampling: the {settings.protocol} protocol has no seed, so none was sent"
        else:
            sampling = "sampling: no seed was sent"
        return [
            "the weights and quantisation behind the model's name",
            "the server's batching, caches, filters and hardware",
            sampling,
            *([f"the server's defaults for {', '.join(unset)}"] if unset else []),
        ]

    async def close(self) -> None:
        await self.client.close()


def _require_usable(reply: Reply, trial: Trial) -> None:
    """Raise `SystemFailure` for a reply that is no answer.

    A cut or refused text is still an answer, for the checks to judge. Half a call is not.
    """
    if (
        reply.reason in ("tool_calls", "tool_use")
        and not reply.tool_calls
        and not reply.text.strip()
    ):
        raise SystemFailure("model_error", "the reply ended for a tool call, and holds none")
    if reply.finish not in ("length", "refusal", "error", "other"):
        return
    if reply.finish in ("length", "refusal") and reply.text.strip() and not reply.tool_calls:
        return
    if reply.finish == "length":
        place = "in a tool call" if reply.tool_calls else "before any text"
        kind, why = "truncated", f"the reply was cut at the token limit, {place}"
    elif reply.finish == "refusal":
        kind, why = "refused", f"the reply was refused or filtered ({reply.reason})"
    elif reply.finish == "other":
        kind, why = "unknown_end", f"the reply ended with `{reply.reason}`, which is no normal end"
    else:
        kind, why = "model_error", f"the server gave up on the reply ({reply.reason})"
    for call in reply.tool_calls:
        refuse(call, trial, "unfinished", why)
    raise SystemFailure(kind, why)


def _tool(entry: object, where: Where, environment: EnvironmentKind | None) -> UserCode | str:
    if not isinstance(entry, str) or ":" in entry:
        return where.load(entry)
    if environment is None or (environment.kind != "python" and not environment.handle_type):
        raise where.error(
            f"the tool `{entry}` would be a method of a Python environment, and there is none.",
            f"Write file.py:{entry} for a function, or add `environment: {{python: ...}}`.",
        )
    return entry
