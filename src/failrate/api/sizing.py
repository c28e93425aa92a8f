"""The size of a run, from its spec, its flags and what is already stored."""

from __future__ import annotations

from collections.abc import Sequence

from failrate.api.options import RunOptions
from failrate.errors import BadInput
from failrate.experiment.parts import Design
from failrate.jsondata import JsonObject
from failrate.records import Planned
from failrate.spec.model import MAX_TRIALS
from failrate.text import suggest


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
