"""The shop's tool on an MCP server."""

import shop
from mcp.server.mcpserver import MCPServer

server = MCPServer("shop", log_level="WARNING")
server.tool()(shop.refund)
server.run()
