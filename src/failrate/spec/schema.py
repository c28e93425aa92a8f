"""The JSON Schema of a spec, for editors.

The loader imports a kind only when a spec uses it, so its top-level model leaves those keys
untyped. Here every kind's keys are put together, from the tables.
"""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, Field, create_model

from failrate.checks import CHECKS
from failrate.environments import ENVIRONMENTS
from failrate.jsondata import JsonObject
from failrate.kinds import Block, Key, fields_of, make_model
from failrate.perturbations import PERTURBATIONS
from failrate.spec.checks import CheckKeys
from failrate.spec.model import CaseSpec, ExperimentSpec
from failrate.spec.perturbations import PerturbationKeys
from failrate.spec.release import PricesSpec, ReleaseSpec
from failrate.spec.user import UserSpec
from failrate.systems import SYSTEMS


class _SystemKeys(Block):
    invalid_on: list[str] | str | None = Key(
        None, description="Kinds of error that lie outside the system, and make a trial invalid."
    )


def spec_schema() -> JsonObject:
    check = make_model("Check", CHECKS.fields(CheckKeys))
    checks = _list_of(check | str) | None
    case = _retyped("Case", CaseSpec, checks=checks)
    perturbation = _retyped(
        "Perturbation",
        make_model("Untyped", fields_of(PerturbationKeys) | PERTURBATIONS.fields()),
        checks=checks,
    )
    system = make_model(
        "System",
        SYSTEMS.fields(_SystemKeys),
        "Give exactly one kind. Any other key is a label, kept in every record.",
        other_keys=True,
    )
    environment = make_model(
        "EnvironmentSpec",
        ENVIRONMENTS.fields(),
        "The state that the system acts on. Give exactly one kind.",
    )
    experiment = _retyped(
        "Experiment",
        ExperimentSpec,
        ExperimentSpec.__doc__,
        cases=_list_of(case) | str | None,
        condition=case | None,
        system=system | str | None,
        environment=environment | None,
        checks=checks,
        perturbations=_list_of(perturbation | str) | None,
        user=UserSpec | str | None,
        release=ReleaseSpec | None,
        prices=PricesSpec | None,
    )
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **experiment.model_json_schema()}


def _list_of(item: Any) -> Any:
    return list[item]


def _retyped(name: str, parent: type[BaseModel], doc: str | None = None, **types: Any) -> Any:
    """A subclass of `parent` in which these keys have their real types."""
    fields: dict[str, Any] = {
        field: (hint, Field(None, description=parent.model_fields[field].description))
        for field, hint in types.items()
    }
    return create_model(name, __base__=parent, __doc__=doc, **fields)
