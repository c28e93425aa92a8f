"""The JSON Schema of a spec, for editors.

The loader builds each block only when a spec has it, so its top-level model leaves them untyped.
Here they are put together.
"""

from __future__ import annotations

from typing import Any

from pydantic import ConfigDict, Field

from failrate.blocks import Code, Model
from failrate.jsondata import JsonObject
from failrate.spec import checks, judge, model, perturbations
from failrate.spec.chat import ChatSpec
from failrate.spec.command import CommandSpec
from failrate.spec.environments import EnvironmentSpec
from failrate.spec.http import HttpSpec
from failrate.spec.release import PricesSpec, ReleaseSpec


def _as_in(parent: type[Model], name: str) -> Any:
    return Field(None, description=parent.model_fields[name].description)


class Judge(judge.JudgeSpec):
    model: ChatSpec = _as_in(judge.JudgeSpec, "model")


class Check(checks.CheckSpec):
    judge: Judge | None = _as_in(checks.CheckSpec, "judge")


class Case(model.CaseSpec):
    checks: list[Check | str] | None = _as_in(model.CaseSpec, "checks")


class Perturbation(perturbations.PerturbationSpec):
    checks: list[Check | str] | None = _as_in(perturbations.PerturbationSpec, "checks")


class System(Model):
    """Give exactly one kind. Any other key is a label, kept in every record."""

    model_config = ConfigDict(extra="allow")

    python: Code = Field(None, description="A function of the input, and of any environment.")
    command: CommandSpec = Field(None, description="A program and its arguments.")
    http: HttpSpec | None = None
    chat: ChatSpec | None = None
    invalid_on: list[str] | str | None = Field(
        None, description="Kinds of error that lie outside the system, and make a trial invalid."
    )


class Experiment(model.ExperimentSpec):
    """A failrate experiment."""

    cases: list[Case] | str | None = _as_in(model.ExperimentSpec, "cases")
    condition: Case | None = _as_in(model.ExperimentSpec, "condition")
    system: System | str | None = _as_in(model.ExperimentSpec, "system")
    environment: EnvironmentSpec | None = _as_in(model.ExperimentSpec, "environment")
    checks: list[Check | str] | None = _as_in(model.ExperimentSpec, "checks")
    perturbations: list[Perturbation | str] | None = _as_in(model.ExperimentSpec, "perturbations")
    release: ReleaseSpec | None = None
    prices: PricesSpec | None = None


def spec_schema() -> JsonObject:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **Experiment.model_json_schema()}
