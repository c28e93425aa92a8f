"""The tools that a model is offered, and what becomes of each call that it makes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from failrate.errors import BadInput, InvalidTrial, RunAborted, SystemFailure
from failrate.events import tool_call
from failrate.experiment.tools import tool, tool_name
from failrate.experiment.trial import Trial
from failrate.experiment.usercode import UserCode, describe_error
from failrate.jsondata import JsonObject, as_text, to_json
from failrate.llm.reply import ToolCall
from failrate.redaction import redact
from failrate.text import clip, suggest

if TYPE_CHECKING:
    from failrate.llm.mcp.settings import McpServer
    from failrate.llm.mcp.tools import McpTools
    from failrate.llm.signature import ToolSignature


class Toolbox:
    """Each entry is a function, or the name of one of the environment's methods.

    The tools of MCP `servers` belong to one trial, from `connect` until `disconnect`.
    """

    def __init__(
        self,
        entries: Sequence[UserCode | str],
        has_env: bool,
        env_type: type | None,
        servers: Sequence[McpServer] = (),
    ) -> None:
        self.servers = servers
        self._connected: dict[Trial, McpTools] = {}
        self._given = entries, has_env, env_type
        self._tools: dict[str, tuple[UserCode | str, ToolSignature]] = {}
        self._descriptions: list[JsonObject] = []
        self.is_async = False
        self.names = [entry if isinstance(entry, str) else entry.name for entry in entries]
        self.names += [server.name for server in servers]
        # A factory's methods can't be seen until it has made an environment.
        if entries and (env_type or not any(isinstance(entry, str) for entry in entries)):
            self._learn(env_type)

    def __reduce__(self) -> tuple[Any, ...]:
        return Toolbox, (*self._given, self.servers)

    def _learn(self, owner: object) -> None:
        from failrate.llm.signature import ToolSignature  # Pydantic is slow to import.

        entries, has_env, _ = self._given
        tools = {}
        for entry in entries:
            if isinstance(entry, str):
                function, unbound = _method(owner, entry)
                signature = ToolSignature(function, entry, unbound=unbound, has_env=False)
            else:
                function = entry.target
                signature = ToolSignature(function, None, unbound=False, has_env=has_env)
            if signature.name in tools:
                raise BadInput(f"two tools are named `{signature.name}`.", "Keep or rename one.")
            tools[signature.name] = entry, signature
            self.is_async |= inspect.iscoroutinefunction(function)
        self._tools = tools
        self._descriptions = [signature.description for _, signature in tools.values()]

    async def connect(self, trial: Trial, env: object) -> None:
        from failrate.llm.mcp.tools import McpTools

        self.descriptions(trial, env)
        self._connected[trial] = McpTools(self.servers, trial)
        await self._connected[trial].open(env, self._tools)

    async def disconnect(self, trial: Trial) -> None:
        if served := self._connected.pop(trial, None):
            await served.close()

    def descriptions(self, trial: Trial, env: object) -> list[JsonObject]:
        if self._given[0] and not self._tools:
            try:
                self._learn(env)
            except BadInput as error:
                raise RunAborted("bad_tool", error.cause, error.remedy) from None
        served = self._connected.get(trial)
        return [*self._descriptions, *served.descriptions] if served else self._descriptions

    async def answer(self, call: ToolCall, trial: Trial, env: object) -> JsonObject:
        """Run a call, and give the message that tells the model how it went."""
        served = self._connected[trial].functions if self.servers else {}
        if call.name not in self._tools and call.name not in served:
            names = [*self._tools, *served]
            known = f"the tools are {', '.join(names)}" if names else "there are none"
            why = f"there is no tool `{clip(redact(call.name), 80)}`: {known}"
            return refuse(call, trial, "unknown_tool", why)
        if call.arguments is None:
            return refuse(call, trial, "bad_arguments", "the arguments are not a JSON object")
        if call.name in served:
            return await _ask_server(served[call.name], call, trial)
        entry, signature = self._tools[call.name]
        try:
            args, kwargs = signature.bind(call.arguments, env)
        except ValueError as error:
            return refuse(call, trial, "bad_arguments", f"the arguments are wrong: {error}")
        function = getattr(env, entry) if isinstance(entry, str) else entry.target
        try:
            result = await trial.call(_logged(function, call.name), *args, **kwargs)
        except (RunAborted, InvalidTrial):
            raise
        except Exception as error:
            return call.result(f"Error: {redact(describe_error(error))}", is_error=True)
        return call.result(as_text(to_json(result)))


async def _ask_server(function: Callable[..., Any], call: ToolCall, trial: Trial) -> JsonObject:
    from failrate.llm.mcp.connection import ToolError

    try:
        return call.result(await trial.call(function, **call.arguments or {}))
    except SystemFailure:
        raise
    except Exception as error:
        why = str(error) if isinstance(error, ToolError) else describe_error(error)
        return call.result(f"Error: {redact(why)}", is_error=True)


def refuse(call: ToolCall, trial: Trial, kind: str, why: str) -> JsonObject:
    """Record a call that is not run."""
    event = tool_call(call.name, call.arguments or {})
    if call.arguments is None:
        event["raw_arguments"] = call.raw
    event.update({"error": why, "rejected": kind})
    trial.log(event)
    return call.result(f"Error: {why}", is_error=True)


def _logged(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    return function if tool_name(function) else tool(function, name=name)


def _method(owner: object, name: str) -> tuple[Callable[..., Any], bool]:
    function = getattr(owner, name, None)
    if not callable(function):
        kind = owner if isinstance(owner, type) else type(owner)
        public = [key for key in dir(kind) if key[0] != "_" and callable(getattr(kind, key))]
        raise BadInput(
            f"the environment `{kind.__name__}` has no method `{name}`.",
            suggest(name, public) or f"Define it, or write file.py:{name} for a function.",
        )
    static = isinstance(inspect.getattr_static(owner, name, None), staticmethod)
    return function, isinstance(owner, type) and not static and not inspect.ismethod(function)
