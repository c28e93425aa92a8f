"""Time `failrate report` on large tables, and `failrate run` on a spec with many cases.

Run: python benchmarks/importing.py [tables] [duckdb] [yaml]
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
MOST_OVER_DUCKDB, MOST_OVER_CSV = 8, 1.5
SPEC_CASES = 20_000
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


def timed(*arguments, folder=None):
    """What Python printed, its seconds of CPU and on the clock, and its peak megabytes."""
    started = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, cwd=folder
    ) as child:
        printed = json.load(child.stdout)
        usage = os.wait4(child.pid, 0)[2]
    clock = time.perf_counter() - started
    return printed, usage.ru_utime + usage.ru_stime, clock, usage.ru_maxrss / 1000


def report(path, count):
    summary, *costs = timed("-m", "failrate", "report", path, "--json")
    assert summary["trials"]["valid"] == count
    return costs


def tables(folder):
    missed = False
    print("| Table | Rows | CPU s | Clock s | Peak MB |\n|---|---|---|---|---|")
    for name, columns in TABLES.items():
        path, seconds = folder / name, []
        for count in SIZES:
            write(path, count, columns)
            cpu, clock, megabytes = report(path, count)
            seconds.append(cpu)
            print(f"| {name} | {count:,} | {cpu:.1f} | {clock:.1f} | {megabytes:.0f} |")
            missed |= cpu > MOST_SECONDS or megabytes > MOST_MEGABYTES
        missed |= seconds[1] > MOST_GROWTH * seconds[0]
    return missed


def duckdb(folder):
    path = folder / "narrow.csv"
    write(path, SIZES[-1], NARROW)
    query = "select case_id, count(*), sum(passed::int) from read_csv(?) group by 1"
    code = f"import duckdb, sys; print(len(duckdb.execute({query!r}, sys.argv[1:]).fetchall()))"
    ours = min(report(path, SIZES[-1])[0] for _ in range(3))
    theirs = min(timed("-c", code, path)[1] for _ in range(3))
    print(f"CPU s: failrate {ours:.2f}, DuckDB {theirs:.2f}: {ours / theirs:.1f} times")
    return ours > MOST_OVER_DUCKDB * theirs


def yaml(folder):
    cases = [(f"case-{n}", f"What follows {n}?", n + 1) for n in range(SPEC_CASES)]
    head = "system: {python: 'app.py:echo'}\nchecks: [{contains: What}]\ncases:"
    listed = (f"  - id: {a}\n    input: {b}\n    expected: '{c}'\n" for a, b, c in cases)
    files = {
        "app.py": "def echo(text):\n    return text\n",
        "cases.csv": "id,input,expected\n" + "".join(f"{a},{b},{c}\n" for a, b, c in cases),
        "csv.yaml": f"{head} cases.csv\n",
        "inline.yaml": f"{head}\n{''.join(listed)}",
    }
    for name, text in files.items():
        (folder / name).write_text(text)

    def run(spec, number):
        flags = ("--trials", "1", "--out", f"{spec}-{number}", "--json")
        summary, cpu, _, _ = timed("-m", "failrate", "run", spec, *flags, folder=folder)
        assert summary["trials"]["valid"] == SPEC_CASES
        return cpu

    inline, filed = (min(run(spec, n) for n in range(2)) for spec in ("inline.yaml", "csv.yaml"))
    print(f"CPU s: cases in YAML {inline:.2f}, in CSV {filed:.2f}: {inline / filed:.2f} times")
    return inline > MOST_OVER_CSV * filed


def main():
    parts = {part.__name__: part for part in (tables, duckdb, yaml)}
    with tempfile.TemporaryDirectory() as folder:
        missed = [name for name in sys.argv[1:] or parts if parts[name](Path(folder))]
    sys.exit(f"A target was missed: {', '.join(missed)}." if missed else 0)


if __name__ == "__main__":
    main()
