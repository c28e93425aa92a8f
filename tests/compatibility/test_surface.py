"""The public surface, pinned in surface.txt.

A line may never leave that file. To add one on purpose, paste it from this test's failure.
"""

import inspect
import json
import shutil
from pathlib import Path

import click
import pytest

import failrate
import failrate.probes
from failrate import pytest_plugin
from failrate.api.explain import ExplainOptions
from failrate.api.options import RunKeywords
from failrate.cli import cli
from failrate.cli.shell import Exit
from failrate.experiment.trial import CurrentTrial
from failrate.pytest_plugin.marker import Marker
from failrate.records import Record
from failrate.sources import ImportOptions
from failrate.spec.schema import spec_schema
from support.mock_llm import MockLLM

HERE = Path(__file__).parent
COMMANDS = {
    "run": "run experiment.yaml --out again",
    "show": "show run",
    "compare": "compare run again",
    "gate": "gate again --baseline baseline.json --max-failure-rate 50%",
    "history": "history run again",
    "baseline": "baseline experiment.yaml --trials 2 --run sized --out sized.json",
    "plan detect": "plan detect --fault-rate 0.4 --miss 0.001",
    "plan prove": "plan prove --max-failure-rate 1%",
    "plan precision": "plan precision --half-width 5%",
    "plan votes": "plan votes --rate 0.9 --votes 5",
    "plan threshold": "plan threshold run --threshold 50%",
    "plan gate": "plan gate run --drop 50%",
    "remeasure": "remeasure again --repeats 2",
    "calibrate": "calibrate run --labels labels.csv",
    "export": "export run --out cases.csv --what cases",
}
# Under these keys, the next level is the user's data or names, and not ours.
OPAQUE = {"evidence", "system_metadata", "invalid_by_stage", "models", "observed", "differences"}
OPAQUE |= {"systems", "gates"}
NAMED = {"pass_hat_k", "pass_at_k", "perturbations", "slices", "best_of_k"}
NOT_FOR_USERS_TO_CALL = {"BadInput", "FailrateError", "Run", "RunAborted"}


def python_names():
    for module in (failrate, failrate.probes):
        for name in module.__all__:
            value, label = getattr(module, name), f"python {module.__name__}.{name}"
            yield label
            if callable(value) and name not in NOT_FOR_USERS_TO_CALL:
                for position, parameter in enumerate(inspect.signature(value).parameters.values()):
                    positional = parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
                    yield f"{label}({f'{position}: ' * positional}{parameter.name})"
    yield from (f"python failrate.run({name})" for name in RunKeywords.__annotations__)
    yield from (f"python failrate.load({name})" for name in ImportOptions.__annotations__)
    yield from (f"python failrate.explain({name})" for name in ExplainOptions.model_fields)
    for kind in (failrate.Run, failrate.Experiment, CurrentTrial, Record):
        names = [name for name in vars(kind) if name[0] != "_" and name != "source"]
        yield from (f"python {kind.__name__}.{name}" for name in names)


def flags(command, name):
    yield f"command {name}"
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            yield from (f"command {name} {flag}" for flag in parameter.opts)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            yield from flags(command.get_command(context, inner), f"{name} {inner}")


def pytest_names():
    parser = pytest.Parser(_ispytest=True)
    pytest_plugin.pytest_addoption(parser)
    for option in parser.getgroup("failrate").options:
        yield from (f"pytest {flag}" for flag in option.names())
    yield from (f"pytest marker({name})" for name in Marker.model_fields)


def spec_keys():
    schema = spec_schema()
    for name, block in {"top": schema, **schema["$defs"]}.items():
        name = name.strip("_").removesuffix("Spec").lower()
        yield from (f"spec {name}.{key}" for key in block.get("properties", ()))


def json_keys(value, path, depth=3, parent=None):
    if isinstance(value, list):
        for item in value:
            yield from json_keys(item, path, depth, parent)
    elif isinstance(value, dict) and depth and parent not in OPAQUE:
        for key, item in value.items():
            name = f"{path}{'.' * (parent is not None)}{'*' if parent in NAMED else key}"
            yield name
            yield from json_keys(item, name, depth - 1, key)


def current_surface(project):
    shutil.copytree(HERE / "format-1", project.path, dirs_exist_ok=True)
    records = [record for record in project.records("run") if record["status"] == "valid"]
    labels = [f"{item['trial_id']},{item['measurement']['failure']}" for item in records]
    project.write("labels.csv", "\n".join(["trial_id,failed", *labels]))
    lines = {*python_names(), *flags(cli, "failrate"), *pytest_names(), *spec_keys()}
    lines |= {f"exit {code.value} {code.name}" for code in Exit}
    with MockLLM("Hello.") as model:
        probe = f"probe --base-url {model.url} --model m --repeats 1 --context 512"
        chat = {"chat": {"base_url": model.url, "model": "m"}}
        spec = {
            "system": chat,
            "cases": [{"id": "a", "input": "Hi."}],
            "checks": [{"equals": "no"}],
        }
        failrate.run(project.write("chat.yaml", json.dumps(spec)), out="chat", trials=1)
        recorded = {name: f"{name} chat --trial 1" for name in ("replay", "explain")}
        recorded["run --reuse"] = "run chat.yaml --trials 1 --baseline chat --reuse"
        variants = {"variants": {"a": {}, "b": {}}, "gate": {"baseline_variant": "a"}}
        project.write("variants.yaml", json.dumps(spec | variants))
        others = {"probe": probe, "run with variants": "run variants.yaml --trials 1"}
        for name, command in {**COMMANDS, **recorded, **others}.items():
            printed = project.failrate(*command.split(), "--json", code=None).json
            assert "error" not in printed, printed
            if name in ("baseline", "run --reuse"):  # The rest is pinned under `run`.
                printed = {key: printed[key] for key in printed if f"json run: {key}" not in lines}
            lines |= set(json_keys(printed, f"json {name}: ", 3 if name in ("run", "show") else 2))
    manifest = json.loads((project.path / "again" / "manifest.json").read_text(encoding="utf-8"))
    return lines | set(json_keys(manifest, "json manifest: ", 2))


def test_the_public_surface_is_the_pinned_one(project):
    pinned = set((HERE / "surface.txt").read_text(encoding="utf-8").splitlines())
    current = current_surface(project)
    assert not pinned - current, "Gone, which breaks users:\n" + "\n".join(sorted(pinned - current))
    assert not current - pinned, "New, and for ever:\n" + "\n".join(sorted(current - pinned))
