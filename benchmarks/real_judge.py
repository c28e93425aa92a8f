"""Calibrate a real model as a judge, on answers that are right or wrong by construction.

    python benchmarks/real_judge.py BASE_URL MODEL FOLDER [CASES] [REPEATS]

The system answers a sum, and is wrong for two cases in five. The judge is shown the right
answer, so it has only to compare two numbers. The labels come from the arithmetic. It prints the
JSON of `calibrate` and of `remeasure --repeats`.
"""

import json
import subprocess
import sys
from pathlib import Path

SYSTEM = """
def answer(question):
    a, b = (int(word) for word in question.rstrip("?").split()[2::2])
    return f"The answer is {a + b + (7 if a % 5 < 2 else 0)}."
"""


def failrate(folder, *arguments):
    command = [sys.executable, "-m", "failrate", *arguments, "--json"]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def write_experiment(folder, base_url, model, count):
    pairs = [(10 + n, 3 + n * 7 % 23) for n in range(count)]
    judge = {
        "rubric": "The output gives the same number as the expected answer.",
        "model": {"base_url": base_url, "model": model, "temperature": 0.7, "max_tokens": 120},
    }
    spec = {
        "cases": [
            {"id": f"q{a}", "input": f"What is {a} + {b}?", "expected": a + b} for a, b in pairs
        ],
        "system": {"python": "system.py:answer"},
        "checks": [{"judge": judge}],
        "trial": {"target_trials": 1, "concurrency": 1},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "system.py").write_text(SYSTEM)
    (folder / "experiment.yaml").write_text(json.dumps(spec))


def label(sheet):
    rows = [json.loads(line) for line in sheet.read_text().splitlines()]
    for row in rows:
        row["label"] = "pass" if row["output"] == f"The answer is {row['expected']}." else "fail"
    sheet.write_text("".join(json.dumps(row) + "\n" for row in rows))


def main(base_url, model, folder, count="50", repeats="2"):
    folder = Path(folder)
    write_experiment(folder, base_url, model, int(count))
    summary = failrate(folder, "run", "experiment.yaml", "--out", "run", "--seed", "1")
    failrate(folder, "export", "run", "--what", "labels", "--sample", count, "--out", "sheet.jsonl")
    label(folder / "sheet.jsonl")
    results = {
        "trials": summary["trials"],
        "calibration": failrate(folder, "calibrate", "run", "--labels", "sheet.jsonl"),
        "study": failrate(folder, "remeasure", "run", "--repeats", repeats, "--seed", "1"),
    }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
