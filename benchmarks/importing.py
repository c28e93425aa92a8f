"""Time `failrate report` on large tables, and check that its cost grows with the rows alone.

Run: python benchmarks/importing.py
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CASES = 1_000
SIZES = (100_000, 1_000_000)
MOST_SECONDS, MOST_MEGABYTES, MOST_GROWTH = 15, 300, 12
NARROW = ("case_id", "run", "passed")
WIDE = ("model", *NARROW, "category", "output", "duration_s", "input_tokens", "output_tokens")
TABLES = {"narrow.csv": NARROW, "wide.csv": WIDE, "narrow.jsonl": NARROW}


def rows(count, columns):
    chance = random.Random(0)
    for number in range(count):
        run, case = divmod(number, CASES)
        row = {
            "model": "model-a",
            "case_id": f"case-{case}",
            "run": run + 1,
            "passed": chance.random() > case / CASES / 5,
            "category": f"group-{case % 7}",
            "output": f"The answer, I think, is {chance.randrange(1000)}.",
            "duration_s": round(chance.uniform(0.2, 3), 3),
            "input_tokens": 200 + case,
            "output_tokens": chance.randrange(5, 90),
        }
        yield {name: row[name] for name in columns}


def write(path, count, columns):
    with path.open("w", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows(count, columns))
        else:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows(rows(count, columns))


def report(path, count):
    """Seconds of CPU and on the clock, and peak megabytes, for the whole process."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "failrate", "report", str(path), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        summary = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    assert summary["trials"]["valid"] == count
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1000


def main():
    missed = False
    print("| Table | Rows | CPU s | Clock s | Peak MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, columns in TABLES.items():
            path, seconds = Path(folder) / name, []
            for count in SIZES:
                write(path, count, columns)
                cpu, clock, megabytes = report(path, count)
                seconds.append(cpu)
                print(f"| {name} | {count:,} | {cpu:.1f} | {clock:.1f} | {megabytes:.0f} |")
                missed |= cpu > MOST_SECONDS or megabytes > MOST_MEGABYTES
            missed |= seconds[1] > MOST_GROWTH * seconds[0]
    sys.exit("A target was missed." if missed else 0)


if __name__ == "__main__":
    main()
