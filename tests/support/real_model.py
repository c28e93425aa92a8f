"""Serve the small real model."""

import contextlib
import socket
import subprocess
import time
import urllib.request

import pytest

from support.shell import SHARED

SERVE = SHARED / "real-model" / "serve"


def _is_ready(origin):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"{origin}/health", timeout=5):
            return True
    except OSError:
        return False


@contextlib.contextmanager
def serving(folder):
    """The base URL, with /v1, of a small real model. It answers to the name `smol`."""
    if not SERVE.exists():
        pytest.skip("../shared/real-model is absent")
    subprocess.run([SERVE, "--prepare"], check=True)
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    origin = f"http://127.0.0.1:{port}"
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen([SERVE, str(port)], stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not _is_ready(origin):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield f"{origin}/v1"
    finally:
        server.kill()
        server.wait()
