"""The CPU that `failrate run` spends on chat trials, against a bare aiohttp loop.

    python benchmarks/chat_overhead.py [TRIALS]

Both are whole processes, imports and reports included, and ask the same loopback server.
"""

import asyncio
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from aiohttp import web

CONCURRENCY = 32
CASES = 100
ROUNDS = 3

REPLY = {
    "id": "chatcmpl-1",
    "model": "m",
    "choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": "Paris."}}],
    "usage": {"prompt_tokens": 12, "completion_tokens": 2},
}

BARE = f"""
import asyncio, sys
import aiohttp

async def main(url, numbers):
    async with aiohttp.ClientSession() as session:
        async def lane():
            for number in numbers:
                body = dict(model="m", messages=[dict(role="user", content=f"Question {{number}}")])
                async with session.post(url + "/chat/completions", json=body) as response:
                    assert "Paris" in (await response.json())["choices"][0]["message"]["content"]
        await asyncio.gather(*[lane() for _ in range({CONCURRENCY})])

asyncio.run(main(sys.argv[1], iter(range(int(sys.argv[2])))))
"""


def serve():
    """Start the server in a thread, and return its base URL."""

    async def answer(request):
        await request.read()
        return web.json_response(REPLY)

    async def start():
        app = web.Application()
        app.router.add_post("/v1/chat/completions", answer)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}/v1"

    loop = asyncio.new_event_loop()
    url = loop.run_until_complete(start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return url


def cpu_seconds(*arguments, folder):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(trials):
    url = serve()
    spec = {
        "experiment_id": "overhead",
        "cases": [{"id": f"q{n}", "input": f"Question {n}"} for n in range(CASES)],
        "trial": {"target_trials": trials // CASES, "concurrency": CONCURRENCY},
        "system": {"chat": {"base_url": url, "model": "m"}},
        "checks": [{"contains": "Paris"}],
    }
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "experiment.yaml").write_text(json.dumps(spec))
        for _ in range(ROUNDS):
            bare = cpu_seconds("-c", BARE, url, str(trials), folder=folder)
            ours = cpu_seconds("-m", "failrate", "run", "experiment.yaml", folder=folder)
            ratios.append(ours / bare)
            print(f"{trials:,} requests: bare {bare:.2f} s, failrate {ours:.2f} s of CPU")
    print(f"median ratio: {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20_000)
