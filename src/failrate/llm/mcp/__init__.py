"""Tools from MCP servers, through the official `mcp` package."""
