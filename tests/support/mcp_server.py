"""A small MCP server of the 2025 protocol, written by hand so that it starts at once.

    python mcp_server.py PID_FILE [MODE]

It lists one tool a page. In the mode `stubborn` it starts a daemon, and never exits by itself.
"""

import json
import os
import signal
import subprocess
import sys
import time

mode = sys.argv[2] if len(sys.argv) > 2 else ""
pids = [os.getpid()]
if mode == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    daemon = "setsid sleep 300 >/dev/null 2>&1 & echo $!"
    pids.append(int(subprocess.check_output(["sh", "-c", daemon])))
with open(sys.argv[1], "a") as file:
    file.write("".join(f"{pid}\n" for pid in pids))
if mode == "broken":
    sys.exit("Error: no database")
if mode == "mute":
    time.sleep(300)

TOOLS = ["count", "files.read", "fail", "refuse", "hang", "die"]
CURSORS = [None, "", "2", "3", "4", "5", None]
count = 0


def text(words, **more):
    return {"result": {"content": [{"type": "text", "text": words}], **more}}


def answer(method, params):
    global count
    name = params.get("name")
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "small", "version": "1"}}
        return {"result": {"protocolVersion": "2025-06-18", **about}}
    if method == "tools/list":
        page = CURSORS.index(params.get("cursor"))
        more = {} if CURSORS[page + 1] is None else {"nextCursor": CURSORS[page + 1]}
        tools = [{"name": TOOLS[page], "inputSchema": {"type": "object"}}]
        return {"result": {"tools": tools, **more}}
    if name == "count":
        count += 1
        return text(str(count))
    if name == "files.read":
        return text(os.environ.get("GREETING", "") + "é" * 100_000)
    if name == "fail":
        return text("no such order", isError=True)
    if name == "hang":
        open(f"{sys.argv[1]}.hanging", "w").close()
        time.sleep(300)
    if name == "die":
        sys.exit("Error: out of memory")
    return {"error": {"code": -32602 if name else -32601, "message": "not allowed"}}


print("A banner, which is no message.", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params") or {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
if mode == "saves":
    with open("count.txt", "w") as file:
        file.write(str(count))
if mode == "stubborn":
    time.sleep(300)
