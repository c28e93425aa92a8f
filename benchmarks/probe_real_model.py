"""Probe a real model over the three protocols and at a lower quantisation, and compare the two.

Run it with `python benchmarks/probe_real_model.py [FOLDER]`. It needs ../shared/real-model, and
keeps one core busy for about twenty minutes.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

SERVE = Path(__file__).resolve().parents[2] / "shared" / "real-model" / "serve"
CACHE = Path(os.environ.get("REAL_MODEL_CACHE", Path.home() / ".cache" / "failrate-real-model"))
ORIGINAL = CACHE / "smol-q8_0.gguf"
LOWER = "Q2_K"
OTHER_PROTOCOLS = ("responses", "anthropic")
SHORT_LADDER = ("--context", "512")  # Enough to test a protocol's token counts.


def failrate(*arguments):
    command = [sys.executable, "-m", "failrate", *map(str, arguments), "--json"]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    if "error" in result:
        sys.exit(1)
    return result


def quantise(folder):
    """From the 8-bit file, as the 16-bit original isn't kept."""
    lower = folder / f"smol-{LOWER}.gguf"
    program = CACHE / "llama-9222" / "bin" / "llama-quantize"
    with (folder / "quantize.log").open("w") as log:
        command = [program, "--allow-requantize", ORIGINAL, lower, LOWER, "1"]
        subprocess.run(command, stdout=log, stderr=log, check=True)
    return lower


@contextlib.contextmanager
def serving(weights, folder):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with (folder / "server.log").open("a") as log:
        server = subprocess.Popen([SERVE, str(port), "-m", weights], stdout=log, stderr=log)
    try:
        while server.poll() is None:
            with contextlib.suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def probe(url, out, protocol, *flags):
    result = failrate(
        *("probe", "--base-url", url, "--model", "smol", "--protocol", protocol, "--out", out),
        *("--repeats", 1, "--timeout", 1800, *flags),
    )
    context = result["context"]
    cells = [
        result["quantization"]["label"],
        protocol,
        *(
            "{passed}/{attempted} ({interval[0]:.0%} to {interval[1]:.0%})".format(**score)
            for score in result["dimensions"].values()
        ),
        context["description"],
        result["determinism"]["description"],
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def main(folder):
    subprocess.run([SERVE, "--prepare"], check=True)
    folder.mkdir(parents=True, exist_ok=True)
    print("| Weights | Protocol | tool_call | schema | instruction | Context | Determinism |")
    print("|---|---|---|---|---|---|---|")
    with serving(ORIGINAL, folder) as url:
        probe(url, folder / "openai", "openai")
        for protocol in OTHER_PROTOCOLS:
            probe(url, folder / protocol, protocol, *SHORT_LADDER)
    with serving(quantise(folder), folder) as url:
        probe(url, folder / "lower", "openai", "--context", 1024)
    comparison = failrate("compare", folder / "openai", folder / "lower")
    print(f"\n{comparison['sentence']}\nThe runs are in {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp(prefix="failrate-probe-")))
