"""Send the same model calls through failrate's recorder, a bare pass-through and LiteLLM's proxy.

The application is a web service in this process, which makes a conversation's calls for each
request that it gets. failrate measures it as an `http` system with `capture`. For the other two,
this script sends the requests. CPU and memory are read from the proxy's process as it runs.
"""

import asyncio
import contextlib
import json
import secrets
import shutil
import socket
import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

import aiohttp
from aiohttp import web
from commands import FAILRATE, HERE

STEPS = 10
"""Model calls in one conversation."""
WARM_UP = 10
"""Conversations before the measurement begins."""
PROMPT = "Answer questions about orders, briefly and politely. " * 40
KEY = f"sk-{secrets.token_hex(32)}"
"""LiteLLM doesn't start without one."""
LITELLM_DOWNLOADS = (
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "MODEL_COST_MAP",
    "POLICY_TEMPLATES",
)
"""What LiteLLM would fetch, unless it is told to use its own copies."""


class Load(NamedTuple):
    calls: int
    stream: bool = False
    concurrency: int = 8
    timed: bool = False
    """Whether to time the first byte of each call, beside that of the same call made directly."""


class Cost(NamedTuple):
    milliseconds: float
    """Of CPU for each call."""
    delay: float
    """Milliseconds that the proxy adds to the first byte."""
    megabytes: dict[int, float]
    """Peak resident memory, after each thousand calls."""


class Application:
    def __init__(self, session, load, upstream, proxy):
        self.session, self.load, self.upstream, self.proxy = session, load, upstream, proxy
        self.pid = self.calls = 0
        self.marks, self.delays, self.megabytes = [], [], {}

    async def converse(self, traceparent):
        messages = [{"role": "system", "content": PROMPT}]
        for step in range(STEPS):
            messages.append({"role": "user", "content": f"Question {step} of {traceparent}"})
            body = {"model": "mock", "messages": messages, "stream": self.load.stream}
            seconds = await self.call(self.proxy, body, traceparent)
            if self.load.timed:
                self.delays.append(seconds - await self.call(self.upstream, body, traceparent))
            messages.append({"role": "assistant", "content": f"Answer {step}"})
            self.count()

    async def call(self, base, body, traceparent):
        """Seconds to the first byte of the reply's body."""
        headers = {"traceparent": traceparent, "Authorization": f"Bearer {KEY}"}
        began = time.perf_counter()
        async with self.session.post(f"{base}/chat/completions", json=body, headers=headers) as got:
            first = await got.content.readany()
            seconds = time.perf_counter() - began
            whole = first + await got.read()
        assert got.status == 200 and (b"[DONE]" if self.load.stream else b"usage") in whole, whole
        return seconds

    def count(self):
        self.calls += 1
        if self.calls - WARM_UP * STEPS in (0, self.load.calls):
            self.marks.append(time.clock_gettime(~self.pid << 3 | 2))  # That process's CPU clock.
        if self.calls % 1000 == 0:
            status = Path(f"/proc/{self.pid}/status").read_text()
            self.megabytes[self.calls] = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    @property
    def conversations(self):
        return WARM_UP + self.load.calls // STEPS

    def cost(self):
        delay = statistics.median(self.delays[WARM_UP * STEPS :] or [0])
        seconds = self.marks[1] - self.marks[0]
        return Cost(1000 * seconds / self.load.calls, 1000 * delay, self.megabytes)


class Proxies:
    def __init__(self, commands, upstream):
        self.commands = commands
        self.upstream = upstream

    def measure(self, proxy, load):
        """`proxy` is `recorder`, `passthrough` or `litellm`."""

        async def main():
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            async with aiohttp.ClientSession() as session:
                app = Application(session, load, self.upstream, f"http://127.0.0.1:{port}/v1")
                await getattr(self, proxy)(app, port)
            return app.cost()

        return asyncio.run(main())

    async def recorder(self, app, port):
        async def answer(request):
            await request.read()
            await app.converse(request.headers["traceparent"])
            return web.json_response("done")

        folder = self.commands.folder
        service = web.Server(answer, access_log=None)
        server = await asyncio.get_running_loop().create_server(service, "127.0.0.1", 0)
        spec = {
            "system": {"http": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"},
            "capture": {"port": port, "upstreams": {"openai": self.upstream}},
            "trial": {"target_trials": app.conversations, "concurrency": app.load.concurrency},
            "cases": [{"id": "a", "input": "Hello"}],
            "checks": [{"equals": "done"}],
        }
        (folder / "experiment.yaml").write_text(json.dumps(spec))
        shutil.rmtree(folder / "run", ignore_errors=True)
        with contextlib.closing(server):
            process = await self._start(app, FAILRATE, "run", "--out", "run")
            assert await process.wait() == 0, (folder / "proxy.log").read_text()
        usage = json.loads((folder / "run/manifest.json").read_text())["observed"]["usage"]
        assert (usage["requests"], usage["input_tokens"]) == (app.calls, 12 * app.calls), usage
        assert (folder / "run/recordings/calls-1.zst").stat().st_size

    async def passthrough(self, app, port):
        script, root = HERE / "with_passthrough.py", self.upstream.removesuffix("/v1")
        await self._drive(app, port, await self._start(app, sys.executable, script, port, root))

    async def litellm(self, app, port):
        target = {"model": "openai/mock", "api_base": self.upstream, "api_key": "none"}
        config = {
            "model_list": [{"model_name": "mock", "litellm_params": target}],
            "litellm_settings": {"telemetry": False},
        }
        (self.commands.folder / "litellm.yaml").write_text(json.dumps(config))
        program = self.commands.peers_python.with_name("litellm")
        flags = f"--config litellm.yaml --host 127.0.0.1 --port {port}"
        offline = {f"LITELLM_LOCAL_{name}": "True" for name in LITELLM_DOWNLOADS}
        offline.update(LITELLM_LOG="ERROR", LITELLM_MASTER_KEY=KEY)
        await self._drive(app, port, await self._start(app, program, *flags.split(), **offline))

    async def _start(self, app, *command, **variables):
        with (self.commands.folder / "proxy.log").open("wb") as log:
            process = await asyncio.create_subprocess_exec(
                *map(str, command),
                cwd=self.commands.folder,
                env={**self.commands.environment, **variables},
                stdout=log,
                stderr=log,
            )
        app.pid = process.pid
        return process

    async def _drive(self, app, port, process):
        async def lane():
            for number in numbers:
                await app.converse(f"00-{number + 1:032x}-{1:016x}-01")

        numbers = iter(range(app.conversations))
        try:
            while not _listens(port):
                assert process.returncode is None, (self.commands.folder / "proxy.log").read_text()
                await asyncio.sleep(0.1)
            await asyncio.gather(*(lane() for _ in range(app.load.concurrency)))
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
