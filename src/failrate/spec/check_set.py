"""The checks of a spec on their own, for measuring a stored run. No system is built."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from failrate.blocks import Where
from failrate.errors import BadInput
from failrate.experiment.parts import Condition
from failrate.jsondata import JsonObject, digest
from failrate.records import Source
from failrate.redaction import redact_json, register_environment_secrets
from failrate.spec.cases import build_cases
from failrate.spec.code_hashes import hash_sources
from failrate.spec.conditions import build_conditions
from failrate.spec.experiment import open_spec
from failrate.spec.model import ExperimentSpec, TrialSpec
from failrate.spec.release import PricesSpec
from failrate.spec.saving import as_stored
from failrate.store.manifest import identity_of

_FROM_THE_RUN: tuple[str, ...] = ("perturbations", "trial", "prices", "user")
_ONLY_CHECKS_READ = ("expected", "metadata", "checks")


@dataclass(frozen=True)
class CheckSet:
    """The checks to apply to each condition of a stored run, and their settings."""

    conditions: Mapping[str, Condition]
    trial: TrialSpec
    prices: JsonObject
    description: JsonObject
    """What a stored measurement says of it: `spec`, `cases`, `hashes` and `spec_path`."""
    other_inputs: list[str]
    """The cases whose input isn't the one that the run had."""


def load_check_set(spec_path: Path | None, source: Source) -> CheckSet:
    """The checks of a spec, or else the run's own. What a spec leaves out is taken from the run."""
    register_environment_secrets()
    stored = source.spec
    if spec_path is not None:
        where = open_spec(spec_path)
        return _build(_completed(where.document.data, stored), where, source)
    home = source.manifest.get("spec_path")
    base = Path(home).parent if home and Path(home).parent.is_dir() else Path.cwd()
    try:
        return _build(dict(stored), Where(base), source)
    except BadInput as error:
        cause = f"the run's own checks can't be built here: {error.cause}"
        remedy = f"{error.remedy} Or give the checks with --spec.".lstrip()
        raise BadInput(cause, remedy, file=source.path) from None


def _completed(given: JsonObject, stored: JsonObject) -> JsonObject:
    has_cases = given.get("cases") is not None or given.get("condition") is not None
    taken = {key: stored[key] for key in _FROM_THE_RUN if key in stored}
    return {**taken, **given, "cases": given.get("cases") if has_cases else stored.get("cases")}


def _build(data: JsonObject, where: Where, source: Source) -> CheckSet:
    spec = where.parse(ExperimentSpec, data)
    conditions = {item.id: item for item in build_conditions(spec, build_cases(spec, where), where)}
    cases = {item.case.id: redact_json(item.case.to_dict()) for item in conditions.values()}
    shared = [(id, old, cases[id]) for id, old in source.cases.items() if id in cases]
    corrections = {
        id: {key: new.get(key) for key in _ONLY_CHECKS_READ if new.get(key) != old.get(key)}
        for id, old, new in shared
    }
    applied = {"checks": spec.checks or [], "failure_definition": spec.failure_definition}
    applied["tool_calls_logged"] = spec.tool_calls_logged
    applied = redact_json(as_stored(applied))
    identity = identity_of({**applied, "cases": [cases[id] for id in source.cases if id in cases]})
    code = hash_sources(where.sources, where.base).get("checks", {})
    description: JsonObject = {
        "spec_path": where.document.path and str(where.document.path.absolute()),
        "spec": {key: value for key, value in applied.items() if value is not None},
        "cases": {id: changed for id, changed in corrections.items() if changed},
        "hashes": {"checks": digest([identity["checks"], code])},
    }
    description["hashes"]["corrections"] = digest(
        [description["cases"], as_stored(spec.perturbations)]
    )
    return CheckSet(
        conditions,
        spec.trial or TrialSpec.model_validate({}),
        where.at("prices").parse(PricesSpec, spec.prices or {}).model_dump(exclude_defaults=True),
        description,
        [id for id, old, new in shared if _asked(old) != _asked(new)],
    )


def _asked(case: JsonObject) -> object:
    return case.get("turns") or case.get("input")
