"""One trial's connection to one MCP server."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

import anyio
import httpx2
import mcp_types as types
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from failrate.errors import InvalidTrial, SystemFailure
from failrate.experiment.trial import Trial
from failrate.experiment.usercode import describe_error
from failrate.jsondata import JsonObject, as_text
from failrate.net.network import expand_headers, find_proxy, parse_url
from failrate.net.variables import expand
from failrate.programs.server import Server
from failrate.redaction import redact

if TYPE_CHECKING:
    from failrate.llm.mcp.settings import McpServer

_MAX_PAGES = 1_000
_CLOSE_SECONDS = 1.0

# What goes wrong is in the record. Without a handler, the package also prints its tracebacks.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class ToolError(Exception):
    """The server answered a call with an error."""


class Connection:
    """The client lives in a task of its own, since it must be opened and closed in the same one."""

    def __init__(self, settings: McpServer, trial: Trial) -> None:
        self.settings = settings
        self.trial = trial
        self.tools: list[types.Tool] = []
        self._server = Server(trial)
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._error: BaseException | None = None
        self._status = 0
        """That of the last HTTP response to a message."""

    async def open(self, env: object) -> None:
        """Connect and list the tools. If that fails, the system can't be tested."""
        self._task = asyncio.create_task(self._hold(env))
        either: list[asyncio.Future[Any]] = [self._client, self._task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not self._client.done():
            raise InvalidTrial(f"{self._title} didn't start: {await self._why(self._error)}")
        if not self.tools:
            raise InvalidTrial(f"{self._title} has no tools")

    async def call(self, name: str, arguments: JsonObject) -> str:
        """The result as the model sees it. `ToolError` is an error that the server reported."""
        try:
            result = await self._client.result().call_tool(name, arguments)
        except Exception as error:
            answered = isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED
            if answered or isinstance(error, (ValueError, RuntimeError)):
                raise ToolError(str(error)) from None
            why = await self._why(error)
            raise SystemFailure("mcp_lost", f"{self._title} was lost in `{name}`: {why}") from None
        text = "\n".join(map(_as_text, result.content))
        if not text and result.structured_content is not None:
            text = as_text(result.structured_content)
        if result.is_error:
            raise ToolError(text or "the tool failed")
        return text

    async def close(self) -> None:
        self._closing.set()
        started = self._client.done()
        try:
            if self._task is not None:
                await asyncio.wait([self._task], timeout=_CLOSE_SECONDS if started else 0)
                self._task.cancel()
        finally:
            await (self._server.stop() if started else self._server.stop(grace=0))

    @property
    def _title(self) -> str:
        return f"the MCP server `{self.settings.name.removeprefix('mcp: ')}`"

    async def _why(self, error: BaseException | None) -> str:
        if ending := await self._server.ending():
            return f"it {ending}"
        error = self._error or error
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        status = f" (HTTP {self._status})" if self._status >= 400 else ""
        return redact(describe_error(error) if error else "it closed the connection") + status

    async def _hold(self, env: object) -> None:
        transport = self._stdio(env) if self.settings.program else self._http()
        try:
            async with Client(transport, cache=None) as client:
                await self._list(client)
                self._client.set_result(client)
                await self._closing.wait()
        except Exception as error:
            self._error = error

    async def _list(self, client: Client) -> None:
        cursor = None
        for _ in range(_MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            self.tools += page.tools
            if (cursor := page.next_cursor) is None:  # An empty text is a cursor too.
                return
        raise ValueError(f"its list of tools is over the limit of {_MAX_PAGES:,} pages")

    @contextlib.asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        async def note(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self._status = response.status_code

        url = parse_url(self.settings.url)
        proxy = find_proxy(url, None)
        async with (
            httpx2.AsyncClient(
                headers=expand_headers(self.settings.headers),
                timeout=None,  # The trial's own clock applies.
                transport=httpx2.AsyncHTTPTransport(proxy=proxy.geturl() if proxy else None),
                event_hooks={"response": [note]},
            ) as http,
            streamable_http_client(url.geturl(), http_client=http) as streams,
        ):
            yield streams

    @contextlib.asynccontextmanager
    async def _stdio(self, env: object) -> AsyncIterator[Any]:
        """The package's own transport hides its process, which a killed run could then leave."""
        assert self.settings.program is not None
        names, variables = {}, {name: expand(value) for name, value in self.settings.env.items()}
        if isinstance(env, os.PathLike):
            names["env"] = variables["FAILRATE_ENV"] = os.fspath(env)
        server = await self._server.start(self.settings.program, names, variables)
        received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()

        async def read() -> None:
            with received, contextlib.suppress(anyio.BrokenResourceError):
                async for line in server.lines:
                    text = line.decode(errors="replace")
                    try:
                        message = types.jsonrpc_message_adapter.validate_json(text, by_name=False)
                    except ValueError:
                        self.trial.print(text)
                    else:
                        await received.send(SessionMessage(message))

        async def write() -> None:
            with to_send:
                async for item in to_send:
                    text = item.message.model_dump_json(by_alias=True, exclude_unset=True)
                    server.send(f"{text}\n".encode())

        async with incoming, outgoing, anyio.create_task_group() as tasks:
            tasks.start_soon(read)
            tasks.start_soon(write)
            yield incoming, outgoing
            tasks.cancel_scope.cancel()


def _as_text(block: types.ContentBlock) -> str:
    """Only text reaches the model. Anything else is named."""
    inner = getattr(block, "resource", block)
    if isinstance(text := getattr(inner, "text", None), str):
        return text
    return f"[{block.type}: {getattr(inner, 'uri', None) or getattr(inner, 'mime_type', '')}]"
