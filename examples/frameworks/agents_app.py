"""An agent on the OpenAI Agents SDK, which uses the Responses API and an MCP server's tools."""

import sys
from pathlib import Path

import shop
from agents import Agent, Runner, set_tracing_disabled
from agents.mcp import MCPServerStdio

set_tracing_disabled(True)
SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("shop_server.py"))]}


async def support(request: str) -> str:
    async with MCPServerStdio(SERVER, client_session_timeout_seconds=120) as server:
        agent = Agent(
            name="Support", instructions=shop.INSTRUCTIONS, model=shop.MODEL, mcp_servers=[server]
        )
        return (await Runner.run(agent, request, max_turns=4)).final_output
