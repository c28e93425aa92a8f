"""Measure the report's page: the time to make it, its size, and the time to open it.

    python benchmarks/report_page.py

It needs `chromium` on PATH, and exits 1 if a page of 100,000 trials is 10 MB or more, or takes
3 seconds or more to open.
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import orjson

import failrate
from failrate.report.html.pages import run_page

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.browser import chromium
from support.pages import refund

SHAPES = [(100, 20), (1, 100_000), (1000, 100), (20_000, 5), (10_000, 100)]
"""Cases and repeats."""
TARGET_BYTES = 10_000_000
TARGET_SECONDS = 3


def write_records(path, cases, repeats):
    chance = random.Random(1)
    with path.open("wb") as file:
        for number in range(cases * repeats):
            record = refund(f"case-{number % cases}", chance.random() < 0.1, number + 1)
            record["repeat"] = number // cases
            file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


def processor_seconds(work):
    started = time.process_time()
    result = work()
    return result, time.process_time() - started


def seconds_to_open(browser, path):
    """Until a failed trial is open: on the clock, and on the page's thread, which load spares."""
    page = browser.new_page()
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    started = time.perf_counter()
    page.goto(path.as_uri())
    page.locator(".cells .F:not(.absent)").first.click()
    page.locator("dialog[open] .story").first.wait_for()
    elapsed = time.perf_counter() - started
    metrics = {
        each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]
    }
    page.close()
    return elapsed, metrics["ThreadTime"]


def measure(browser, folder, cases, repeats):
    write_records(folder / "records.jsonl", cases, repeats)
    run = failrate.load(folder / "records.jsonl")
    summary = run.summary()
    _, reading = processor_seconds(lambda: sum(1 for _ in run.records))
    page, making = processor_seconds(lambda: run_page(run.sources, summary))
    size = (folder / "report.html").write_bytes(page.encode())
    opening, busy = min(seconds_to_open(browser, folder / "report.html") for _ in range(3))
    print(
        f"{cases:>6,} cases x {repeats:>7,}: made in {making:.3f} CPU-s, of which {reading:.3f} "
        f"reading records; {size / 1e6:.1f} MB; opened in {opening:.2f} s ({busy:.2f} CPU-s)",
        flush=True,
    )
    return size < TARGET_BYTES and opening < TARGET_SECONDS


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        met = [measure(browser, Path(folder), *shape) for shape in SHAPES]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
