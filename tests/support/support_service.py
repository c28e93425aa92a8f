"""The example support service, served by uvicorn in a process of its own."""

import contextlib
import socket
import subprocess
import sys

from support.shell import ROOT

EXAMPLE = ROOT / "examples" / "support_service"


@contextlib.contextmanager
def support_service():
    """Its address. Requests wait in the socket's queue until it has started."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd = listener.fileno()
        command = [sys.executable, "-B", "-m", "uvicorn", "service:app", "--fd", str(fd)]
        server = subprocess.Popen([*command, "--log-level=error"], cwd=EXAMPLE, pass_fds=[fd])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        yield url
    finally:
        server.kill()
        server.wait()
