"""The tools that a trial's MCP servers offer, under names that a model can call."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Sequence

from failrate.errors import RunAborted
from failrate.experiment.tools import tool
from failrate.experiment.trial import Trial
from failrate.jsondata import JsonObject, to_json
from failrate.llm.mcp.connection import Connection
from failrate.llm.mcp.settings import McpServer
from failrate.programs.running import kill_strays


class McpTools:
    """One trial's MCP tools. Each call is logged, and can be struck by a `tool_fault`."""

    def __init__(self, servers: Sequence[McpServer], trial: Trial) -> None:
        self._connections = [Connection(each, trial) for each in servers]
        self._trial = trial
        self.functions: dict[str, Callable[..., Awaitable[str]]] = {}
        self.descriptions: list[JsonObject] = []

    async def open(self, env: object, taken: Collection[str]) -> None:
        """`taken` holds the names of the model's other tools."""
        owners = dict.fromkeys(taken, "a function")
        for connection in self._connections:
            await connection.open(env)
            server = connection.settings
            for listed in connection.tools:
                # MCP allows names, such as `files.read`, that the model protocols refuse.
                offered = re.sub(r"[^A-Za-z0-9_-]", "_", server.prefix + listed.name)[:64]
                if offered in owners:
                    raise RunAborted(
                        "bad_tool",
                        f"two tools are named `{offered}`, from {owners[offered]} and from "
                        f"`{server.name}`.",
                        "Rename one, or give a server a `prefix:` beside its command or url.",
                    )
                owners[offered] = f"`{server.name}`"
                self.functions[offered] = _function(connection, listed.name)
                purpose = {"description": listed.description} if listed.description else {}
                parameters = {"type": "object", "properties": {}, **listed.input_schema}
                function = {"name": offered, **purpose, "parameters": parameters}
                self.descriptions.append(to_json({"type": "function", "function": function}))

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections))
        if any(connection.settings.program for connection in self._connections):
            kill_strays("server", self._trial)


def _function(connection: Connection, name: str) -> Callable[..., Awaitable[str]]:
    async def call(**arguments: object) -> str:
        return await connection.call(name, arguments)

    return tool(call, name=connection.settings.prefix + name)
