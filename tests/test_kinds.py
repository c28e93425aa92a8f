import os
import re
import shutil
import subprocess
import sys

import pytest

import failrate
from failrate.checks import CHECKS
from failrate.environments import ENVIRONMENTS
from failrate.kinds import key_types
from failrate.perturbations import PERTURBATIONS
from failrate.systems import SYSTEMS
from support.experiments import quick
from support.shell import ROOT

TABLES = (CHECKS, ENVIRONMENTS, PERTURBATIONS, SYSTEMS)
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="process isolation needs POSIX")


def test_each_kind_declares_the_key_that_its_table_gives_it():
    for table in TABLES:
        for name in table:
            assert table[name].kind == name
            assert next(iter(key_types(table[name].Keys))) == name


def test_no_kind_imports_pydantic():
    modules = sorted({table[name].__module__ for table in TABLES for name in table})
    code = f"import sys, {', '.join(modules)}; print('pydantic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@needs_fork
def test_a_worker_loads_no_pydantic(project):
    source = "import sys\ndef loaded(_): return 'pydantic' in sys.modules\n"
    project.write("light.py", source + "def light(_): return not loaded(_)\n")
    project.write("start/a.txt", "a")
    experiment = quick(
        f"{project.path}/light.py:loaded",
        checks=[{"equals": False}, f"{project.path}/light.py:light"],
        environment={"directory": project.path / "start"},
        perturbations=["distractor"],
        trials=1,
    )
    run = failrate.run(experiment, isolation="process", out=project.path / "run")
    assert [record["measurement"]["failure"] for record in run.records] == [False, False]


EXTENDED = """
import failrate
from failrate.spec.schema import spec_schema

experiment = failrate.Experiment(
    cases=[{"id": "a", "input": "hello"}],
    system={"echo": {"times": 2}},
    environment={"note": "start"},
    checks=[{"max_words": 3}, {"equals": "start", "of": "after"}],
    perturbations=["suffix"],
    trials=1,
)
for isolation in ("none", "process"):
    run = failrate.run(experiment, isolation=isolation, out=isolation)
    print(sorted((r["evidence"]["output"], r["measurement"]["failure"]) for r in run.records))
print({"EchoSpec", "SuffixSpec"} <= spec_schema()["$defs"].keys())
"""


@needs_fork
def test_the_manuals_kinds_work_with_one_file_and_one_line_each(tmp_path):
    package = shutil.copytree(ROOT / "src" / "failrate", tmp_path / "src" / "failrate")
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    examples = re.findall(r"`(\S+\.py)`, with the line `(.+?)`:\s+```python\n(.*?)```", page, re.S)
    assert len(examples) == len(TABLES)
    for name, line, source in examples:
        (package / name).write_text(source, encoding="utf-8")
        table = (package / name).with_name("__init__.py")
        table.write_text(table.read_text("utf-8").replace("    },", f"{line}}},"), "utf-8")
    printed = subprocess.check_output(
        [sys.executable, "-c", EXTENDED],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(package.parent)},
        text=True,
    )
    results = str([("hello Thanks! hello Thanks!", True), ("hello hello", False)])
    assert printed.splitlines() == [results, results, "True"]
