"""Variants from two copies of a project, whose modules have the same names."""

import os
import sys

import pytest

import failrate
from failrate import BadInput

APP = """
import importlib, os
from pathlib import Path
import helper
from shop.prices import WHO as packaged

os.environ.setdefault("CHECKOUT_MODEL", helper.WHO)

def agent(input, env):
    import lazy
    from shop import late
    return {
        "own": sorted({
            helper.WHO, packaged, lazy.WHO, late.WHO, importlib.import_module("dynamic").WHO,
            Path("who.txt").read_text(), os.environ["CHECKOUT_MODEL"],
        }),
        "env": env.who(),
    }

class Env:
    def reset(self, case): pass
    def snapshot(self): return {}
    def who(self):
        import lazy
        return lazy.WHO

def check(evidence):
    import lazy
    return {helper.WHO, lazy.WHO, Path("who.txt").read_text()} == {"branch"}
"""
SPEC = """
system: {python: "app.py:agent"}
environment: {python: "app.py:Env"}
variants:
  main: {spec: MAIN/experiment.yaml}
  branch: {}
cases: [{id: a, input: 1}]
checks: [{python: "app.py:check"}]
trial: {target_trials: 2}
"""


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = dict(sys.modules)
    yield
    os.environ.pop("CHECKOUT_MODEL", None)
    for name in ("app", "helper", "lazy", "shop", "shop.prices", "shop.agent", "common", "extra"):
        sys.modules.pop(name, None)
        sys.modules.update({name: before[name]} if name in before else {})


def copy(project, folder, who, spec=SPEC):
    for name in ("helper", "lazy", "dynamic", "shop/prices", "shop/late"):
        project.write(f"{folder}/{name}.py", f"WHO = {who!r}")
    project.write(f"{folder}/shop/__init__.py", "")
    project.write(f"{folder}/who.txt", who)
    project.write(f"{folder}/app.py", APP)
    project.write(f"{folder}/experiment.yaml", spec)


def outputs(run):
    return {s.name: [r.evidence.get("output") or r.reason for r in s.read()] for s in run.sources}


@pytest.mark.parametrize(("main", "isolation"), [("../main", "none"), (".trees/main", "process")])
def test_nothing_of_one_checkout_reaches_the_other(project, monkeypatch, main, isolation):
    copy(project, "branch", "branch", SPEC.replace("MAIN", main))
    copy(project, f"branch/{main}", "main")
    monkeypatch.chdir("branch")
    run = failrate.run("experiment.yaml", "out", isolation=isolation)
    assert outputs(run) == {
        name: [{"own": [name], "env": "branch"}] * 2 for name in ("main", "branch")
    }
    assert not any(record.failed for record in run.records)
    warnings = {each["code"] for each in run.summary().systems["main"]["warnings"]}
    assert ("environment_not_shared" in warnings, "isolation_forced" in warnings) == (
        True,
        isolation == "none",
    )
    project.write(f"branch/{main}/helper.py", "WHO = 'edited'")
    with pytest.raises(BadInput, match=r"helper\.py changed"):
        failrate.run("experiment.yaml", "out", resume=True)


PACKAGED = """
system: SYSTEM
variants: {main: {spec: ../../main/evals/experiment.yaml}, branch: {}}
cases: [{id: a, input: 1}]
checks: [{contains: a}]
trial: {target_trials: 1}
"""


def packaged(project, system, main_imports=""):
    for who in ("main", "branch"):
        project.write(f"{who}/evals/experiment.yaml", PACKAGED.replace("SYSTEM", system))
        project.write(f"{who}/evals/cli.py", "from shop.agent import run; print(run(1), end='')")
        project.write(f"{who}/src/shop/__init__.py", "")
        project.write(f"{who}/src/shop/prices.py", f"WHO = {who!r}")
        code = "def run(input):\n    from .prices import WHO\n    return WHO\n"
        project.write(f"{who}/src/shop/agent.py", main_imports * (who == "main") + code)


@pytest.mark.parametrize("system", ['{python: "shop.agent:run"}', "{command: [python, cli.py]}"])
@pytest.mark.parametrize("installed", ["branch/src", "main/src", "site-packages"])
def test_an_installed_copy_never_stands_in_for_a_checkouts_own(
    project, monkeypatch, system, installed
):
    packaged(project, system)
    project.write("site-packages/shop/__init__.py", "raise SystemExit('the installed copy')")
    sys.path.append(str(project.path / installed))
    monkeypatch.setenv("PYTHONPATH", str(project.path / installed))
    run = failrate.run("branch/evals/experiment.yaml", "out")
    assert outputs(run) == {"main": ["main"], "branch": ["branch"]}


def test_a_module_that_only_the_other_checkout_has_is_refused(project):
    hack = f"import sys; sys.path.append({str(project.path / 'branch/src')!r}); import extra\n"
    packaged(project, '{python: "shop.agent:run"}', hack)
    project.write("branch/src/extra.py", "")
    sys.path.append(str(project.path / "branch/src"))
    with pytest.raises(BadInput, match=r"variant `main`.*`extra` isn't in .*another variant's"):
        failrate.run("branch/evals/experiment.yaml", "out")


def test_variants_in_folders_of_one_project_share_the_rest_of_it(project):
    project.write(
        "common.py", "STATE = []\nclass Env:\n  def reset(self, case): STATE[:] = ['reset']"
    )
    for who in ("v1", "v2"):
        project.write(f"{who}/helper.py", f"WHO = {who!r}")
        project.write(f"{who}/lazy.py", f"WHO = {who!r}")
        code = "def run(x):\n  import lazy\n  return [helper.WHO, lazy.WHO, *common.STATE]"
        project.write(f"{who}/app.py", f"import common, helper\n{code}")
    experiment = failrate.Experiment(
        variants={who: f"{who}/app.py:run" for who in ("v1", "v2")},
        environment={"python": "common.py:Env"},
        cases=[{"id": "a", "input": 1}],
        checks=[{"contains": "reset"}],
        trials=1,
    )
    assert outputs(failrate.run(experiment, "out")) == {
        who: [[who, who, "reset"]] for who in ("v1", "v2")
    }
