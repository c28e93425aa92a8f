"""An MCP server for a shop's orders: `python server.py DATABASE [PORT]`.

It talks over stdio or, given a port, over HTTP.
"""

import sqlite3
import sys
from contextlib import closing

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("shop", log_level="WARNING")


def query(statement: str, order: int) -> tuple[str] | None:
    with closing(sqlite3.connect(sys.argv[1])) as database, database:
        return database.execute(statement, [order]).fetchone()


@server.tool()
def order_status(order: int) -> str:
    """Say whether an order is open, shipped or cancelled."""
    if row := query("select status from orders where id = ?", order):
        return row[0]
    raise ToolError(f"there is no order {order}")


@server.tool()
def cancel_order(order: int) -> str:
    """Cancel an order that hasn't shipped."""
    if order_status(order) == "shipped":
        raise ToolError(f"order {order} has shipped already")
    query("update orders set status = 'cancelled' where id = ?", order)
    return f"order {order} is cancelled"


if __name__ == "__main__":
    if len(sys.argv) > 2:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
    else:
        server.run()
