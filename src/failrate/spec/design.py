"""Build a `Design` from the data of a spec."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from os import PathLike

from failrate.blocks import Model, Where
from failrate.experiment.capture import Capture
from failrate.experiment.case import Case
from failrate.experiment.checkouts import Checkout, using
from failrate.experiment.parts import Condition, Design, EnvironmentKind, System
from failrate.experiment.trial import SESSION_PATTERN
from failrate.jsondata import JsonObject
from failrate.redaction import redact_json, register_environment_secrets
from failrate.runner.opened_files import Listening, note_opened
from failrate.spec.cases import build_cases
from failrate.spec.checks import require_environment
from failrate.spec.code_hashes import hash_sources
from failrate.spec.conditions import build_conditions
from failrate.spec.model import CaptureSpec, ExperimentSpec, Seed, TrialSpec
from failrate.spec.saving import as_stored
from failrate.spec.systems import as_block, build_system, expanded_label, with_typed_labels
from failrate.spec.watch import hash_watched

_BUILT_ELSEWHERE = {
    *("cases", "condition", "system", "user"),
    *("environment", "checks", "perturbations"),
}


class _Seeded(Model):
    seed: Seed | None


def build_design(
    data: JsonObject, where: Where, origin: Where | None = None, checkout: Checkout | None = None
) -> Design:
    """For a variant, `origin` is the spec that `system` and `watch` come from."""
    origin = origin or where
    if isinstance(data.get("cases"), Iterator):
        data = {**data, "cases": list(data["cases"])}
    spec = where.parse(ExperimentSpec, data)
    spec.system = with_typed_labels(as_block(spec.system), origin.at("system"))
    # First, so that a key written out in these is masked in any message that follows.
    settings = as_stored({"system": spec.system, "environment": spec.environment}, settings=True)
    cases = build_cases(spec, where)
    opened: dict[str, bool] = {}
    is_python = isinstance(spec.system, dict) and "python" in spec.system
    with Listening(functools.partial(note_opened, opened) if is_python else None):
        environment = _environment(spec, [case for case, _ in cases], where)
        with using(checkout):
            system, labels, invalid_on = build_system(
                spec.system, origin.at("system"), environment, _converses(spec, where)
            )
    with origin.at("system"):
        for case, _ in cases:
            system.prepare(case)
    conditions = build_conditions(spec, cases, where)
    # After all the user's code is imported, since that may set a variable that an upstream names.
    capture, user = _capture(spec, system, where.at("capture")), None
    if spec.user is not None:
        from failrate.spec.user import build_user

        user, settings["user"] = build_user(spec.user, capture, where.at("user"))
    require_environment((check for item in conditions for check in item.checks), environment)
    register_environment_secrets()  # Again, since an import may have loaded a .env file.
    trial = spec.trial = spec.trial or TrialSpec.model_validate({})
    path = where.document.path
    named = spec.experiment_id is not None
    spec.experiment_id = (
        where.at("experiment_id").text(spec.experiment_id) if named else _default_id(where)
    )
    seed = (spec.metadata or {}).get("seed")
    code = hash_sources((each for each in where.sources if each[0] != "system"), where.base)
    code |= hash_sources((each for each in where.sources if each[0] == "system"), origin.base)
    if spec.watch:
        code["watch"] = hash_watched(spec.watch, origin.at("watch"))
    return Design(
        experiment_id=spec.experiment_id,
        conditions=conditions,
        system=system,
        environment=environment,
        labels=redact_json(
            {key: expanded_label(key, settings["system"][key]) for key in map(str, labels)}
        ),
        invalid_on=invalid_on,
        target_trials=trial.target_trials,
        timeout=trial.timeout,
        step_timeout=trial.step_timeout or trial.timeout,
        concurrency=trial.concurrency,
        max_invalid=trial.max_invalid,
        seed=where.at("metadata").parse(_Seeded, {"seed": seed}).seed,
        user=user,
        capture=None if system.kind == "chat" else capture,  # Its calls are seen already.
        record=spec.record is not False,
        replay_ignore=[SESSION_PATTERN, *(spec.replay.ignore if spec.replay else ())],
        spec=redact_json(_resolved(spec, settings, conditions, where)),
        spec_path=str(path.absolute()) if path else None,
        code=code,
        opened=opened,
        system_base=None if origin.base == where.base else origin.base,
        checkout=checkout,
        recipe=(data, where),
    )


def _converses(spec: ExperimentSpec, where: Where) -> bool:
    if spec.user is not None and spec.conversation is False:
        cause = "`conversation` is false, but a simulated user needs one."
        raise where.at("conversation").error(cause, "Remove `conversation`, or `user`.")
    return spec.user is not None or bool(spec.conversation)


def _capture(spec: ExperimentSpec, system: System, where: Where) -> Capture | None:
    if not spec.capture:
        return None
    from failrate.spec.capture import build_capture

    settings = CaptureSpec.model_validate({}) if spec.capture is True else spec.capture
    return build_capture(settings, system, where)


def _default_id(where: Where) -> str:
    path = where.document.path
    return "experiment" if path is None else path.stem


def _environment(spec: ExperimentSpec, cases: list[Case], where: Where) -> EnvironmentKind | None:
    environment = None
    if spec.environment is not None:
        from failrate.spec.environments import build_environment

        with where.at("environment") as place:
            environment = build_environment(spec.environment, place)
            environment.prepare(cases, place)
    if spec.reset_required and not (environment and environment.resets):
        lack = "the environment has no `reset`" if environment else "there is no environment"
        raise where.at("reset_required").error(
            f"`reset_required` is true, but {lack}.",
            "Add one, or remove `reset_required` if the system keeps no state.",
        )
    return environment


def _resolved(
    spec: ExperimentSpec, settings: JsonObject, conditions: Sequence[Condition], where: Where
) -> JsonObject:
    resolved = spec.model_dump(exclude_none=True, exclude=_BUILT_ELSEWHERE | {"gate"})
    if spec.gate is not None:
        resolved["gate"] = spec.gate.model_dump(exclude_none=True, exclude={"baseline"})
        if (baseline := spec.gate.baseline) is not None:
            place = where.at("gate", "baseline")
            name = baseline if isinstance(baseline, PathLike) else place.text(baseline)
            resolved["gate"]["baseline"] = str(where.base / name)
    resolved["checks"] = spec.checks or []
    if spec.perturbations:
        from failrate.spec.perturbations import resolve_perturbations

        place = where.at("perturbations")
        resolved["perturbations"] = resolve_perturbations(spec.perturbations, place)
    if spec.perturbations or spec.release is not None or spec.prices is not None:
        from failrate.spec.release import PricesSpec, ReleaseSpec, check_names

        for key, model in (("release", ReleaseSpec), ("prices", PricesSpec)):
            if key in resolved:
                block = where.at(key).parse(model, resolved[key])
                resolved[key] = block.model_dump(exclude_defaults=True)
        check_names(resolved, conditions, where)
    return {
        **as_stored(resolved),
        "metadata": as_stored(spec.metadata or {}, settings=True),
        **{key: value for key, value in settings.items() if value is not None},
        "cases": [item.case.to_dict() for item in conditions if item.perturbation is None],
    }
