"""How to run an experiment, as opposed to what it is."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypedDict

from pydantic import BeforeValidator, Field

from failrate.errors import BadInput
from failrate.experiment.parts import Design
from failrate.jsondata import JsonObject
from failrate.records import Planned
from failrate.spec.model import MAX_TRIALS, Concurrency, Seconds, Seed, Trials
from failrate.spec.parsing import Model, Rate
from failrate.text import suggest


class RunKeywords(TypedDict, total=False):
    """The keywords of `run` and `arun`, each named for its flag of `failrate run`."""

    trials: int | None
    trials_for: dict[str, int] | None
    concurrency: int | None
    seed: int | None
    isolation: Literal["process", "none"] | None
    resume: bool
    baseline: Any
    max_failure_rate: float | str | None
    margin: float | str | None
    early_stop: bool
    max_cost: float | None
    max_tokens: int | None
    max_time: float | None
    max_rate: float | None
    shard: str | None
    dask: str | None


def _shard(value: object) -> tuple[int, int]:
    index, _, count = str(value).partition("/")
    if not (
        index.strip().isdecimal() and count.strip().isdecimal() and 1 <= int(index) <= int(count)
    ):
        raise ValueError(f"`{value}` is not a shard.\nWrite I/N, with I from 1 to N, as in 2/4.")
    return int(index), int(count)


_Positive = Annotated[float, Field(gt=0)]


class RunOptions(Model):
    belongs_elsewhere: ClassVar[dict[str, str]] = {
        "timeout": 'Give it to the experiment, as trial={"timeout": 60}.'
    }

    out: (
        Annotated[
            Path,
            BeforeValidator(
                lambda value: (
                    Path(value).expanduser() if isinstance(value, (str, PathLike)) else value
                )
            ),
        ]
        | None
    ) = None
    trials: Trials | None = None
    trials_for: dict[str, Trials] | None = None
    concurrency: Concurrency | None = None
    seed: Seed | None = None
    isolation: Literal["process", "none"] | None = None
    resume: bool = False
    baseline: Any = None
    max_failure_rate: Rate | None = None
    margin: Rate | None = None
    early_stop: bool = False
    max_cost: _Positive | None = None
    max_tokens: Annotated[int, Field(gt=0)] | None = None
    max_time: Seconds | None = None
    max_rate: _Positive | None = None
    shard: Annotated[tuple[int, int], BeforeValidator(_shard)] | None = None
    dask: str | None = None


def plan_trials(
    design: Design,
    options: RunOptions,
    stored: Sequence[Planned],
    stored_spec: JsonObject,
) -> list[Planned]:
    """How many trials each condition gets. A stored run can grow, but never shrink."""
    by_case = options.trials_for or {}
    cases = {condition.case.id for condition in design.conditions}
    for name in by_case.keys() - cases:
        raise BadInput(f"--trials-for names `{name}`, which isn't a case.", suggest(name, cases))
    before = {plan.id: plan for plan in stored}
    # A plain resume keeps the run's size, unless the spec's own number has been changed since.
    unchanged = stored_spec.get("trial", {}).get("target_trials") == design.target_trials
    default = options.trials or (0 if unchanged else design.target_trials)
    wanted = {
        condition.id: max(
            by_case.get(condition.case.id) or condition.case.trials or default,
            before[condition.id].trials if condition.id in before else 0,
        )
        for condition in design.conditions
    }
    if sum(wanted.values()) > MAX_TRIALS:
        raise BadInput(
            f"{sum(wanted.values()):,} trials are over the limit of {MAX_TRIALS:,} in one run.",
            "Lower --trials, or split the cases among several runs.",
        )
    extended = any(wanted.get(name, 0) > plan.trials for name, plan in before.items())
    planned = []
    for condition in design.conditions:
        old = before.get(condition.id)
        earlier = () if old is None else (*old.earlier, old.trials) if extended else old.earlier
        perturbation = condition.perturbation.id if condition.perturbation else None
        planned.append(
            Planned(condition.id, condition.case.id, wanted[condition.id], perturbation, earlier)
        )
    return planned
