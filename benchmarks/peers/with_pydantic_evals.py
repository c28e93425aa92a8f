"""python with_pydantic_evals.py TRIALS SYSTEM. It stores nothing and prints no report."""

import sys

import work
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

trials, system = int(sys.argv[1]), getattr(work, sys.argv[2])
dataset = Dataset(
    name="bench",
    cases=[Case(name=name, inputs=text, expected_output=text) for name, text in work.CASES.items()],
    evaluators=[EqualsExpected()],
)
report = dataset.evaluate_sync(
    system, repeat=trials // len(work.CASES), max_concurrency=work.CONCURRENCY, progress=False
)
assert len(report.cases) == trials
assert all(case.assertions for case in report.cases)
