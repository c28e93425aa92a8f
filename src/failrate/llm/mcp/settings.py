"""The `mcp` entry among a `chat` block's tools."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from failrate.kinds import Block, Key, Text
from failrate.net.network import expand_headers, parse_url, shown_address
from failrate.net.variables import expand
from failrate.programs.command_line import CommandSpec, build_program
from failrate.programs.running import Program

if TYPE_CHECKING:
    from failrate.blocks import Where


class McpSpec(Block):
    """An MCP server. The model is offered all its tools."""

    command: CommandSpec = Key(
        None,
        description="The command that starts a stdio server. It runs afresh for each trial, in "
        "the trial's folder, with the variables that a `command` system gets.",
    )
    url: str | None = Key(
        None, description="The address of a Streamable HTTP server. Its state is yours to reset."
    )
    env: dict[str, Text] = Key(
        default_factory=dict, description="More environment variables, for `command`."
    )
    headers: dict[str, Text] = Key(default_factory=dict, description="Headers, for `url`.")
    prefix: str = Key(
        "", description="Text to put before each tool's name. Two tools with one name stop the run."
    )


class McpToolSpec(Block):
    mcp: McpSpec


@dataclass(frozen=True)
class McpServer:
    """How to reach an MCP server. `${NAME}` is filled in only on connecting."""

    program: Program | None
    url: str
    env: Mapping[str, str]
    headers: Mapping[str, str]
    prefix: str

    @property
    def name(self) -> str:
        return f"mcp: {self.program.shown if self.program else shown_address(self.url)}"


def build_server(entry: object, where: Where) -> McpServer:
    spec = where.parse(McpToolSpec, entry).mcp
    where = where.at("mcp")
    given = [key for key in ("command", "url") if getattr(spec, key) is not None]
    kind = where.one_of(dict.fromkeys(given), ("command", "url"))
    if getattr(spec, stray := "headers" if kind == "command" else "env"):
        raise where.at(stray).error(f"`{stray}` doesn't apply beside `{kind}`.", "Remove it.")
    env, headers = (
        {name: where.at(key, name).text(value) for name, value in getattr(spec, key).items()}
        for key in ("env", "headers")
    )
    with where:
        expand_headers(headers)
        for value in env.values():
            expand(value)
        if spec.url is not None:
            parse_url(spec.url)
    place = where.at("command")
    program = build_program(spec.command, place, pin_data=True) if kind == "command" else None
    try:
        importlib.import_module("failrate.llm.mcp.connection")
    except ImportError as error:
        raise where.error(
            f"MCP tools need the `mcp` package, version 2 ({error}).",
            "Install it: pip install 'failrate[mcp]'",
        ) from None
    return McpServer(program, spec.url or "", env, headers, spec.prefix)
