"""A trial's record while the trial is still under way."""

from __future__ import annotations

from failrate.errors import InvalidTrial, SystemFailure
from failrate.events import log
from failrate.experiment.parts import Design
from failrate.jsondata import TRUNCATED, Json, JsonObject, dig, to_json
from failrate.pricing import judge_pricer, make_pricer, named_prices
from failrate.records import FORMAT, Record, Stage
from failrate.redaction import redact, redact_json, register_new_environment_secrets
from failrate.runner.measuring import fail_for_a_crash, stored_reason
from failrate.runner.slots import Slot
from failrate.runner.timed_trial import TimedTrial
from failrate.store.manifest import now

_MAX_DETAIL = 16_000
_BESIDE_A_CUT = 1000
"""Characters dropped on each side of a cut, where part of a key could have escaped masking."""


class Costs:
    """Works out what a trial, its judges and its simulated user cost, from their tokens."""

    def __init__(self, design: Design) -> None:
        prices, settings = design.spec.get("prices"), to_json(design.system.controlled())
        self._price = make_pricer(prices, settings.get("model"), settings.get("base_url"))
        self._price_judges = judge_pricer(prices)
        users_model = design.user.model if design.user else None
        self._price_user = make_pricer(named_prices(prices), users_model)

    def fill(self, execution: JsonObject, measurement: JsonObject) -> None:
        """Add `usage.cost` to each block, where the price is known. Call it once for a trial."""
        priced = self.price(execution["usage"], execution["observed"])
        if priced and (replayed := dig(execution, "replay", "usage", "system")):
            replayed["cost"] = self._price(replayed, execution["observed"].get("model"))
        user = execution.get("user")
        if user and (cost := self._price_user(user["usage"], user.get("model"))) is not None:
            user["usage"].setdefault("cost", cost)
        self._price_judges(measurement)

    def price(self, usage: JsonObject, observed: JsonObject) -> bool:
        """Add `cost` to the system's usage, if it has none and the price is known. True if so."""
        if not usage or "cost" in usage:
            return False
        if (cost := self._price(usage, observed.get("model"))) is not None:
            usage["cost"] = cost
        return cost is not None


class Draft:
    """The builder of one trial's record. The trial loop fills it in, step by step."""

    def __init__(self, design: Design, slot: Slot, trial_id: int, trial: TimedTrial) -> None:
        self.design = design
        self.slot = slot
        self.trial_id = trial_id
        self.trial = trial
        self.started_at = now()
        self.stage = Stage.RESET
        self.duration: float | None = None
        self.executed = False
        self.has_state = False
        self.failure: SystemFailure | None = None
        self.invalid: JsonObject | None = None
        self.user: JsonObject | None = None
        """How the simulated user's conversation ended, and what it used."""
        self.measurement: JsonObject = {"failure": None, "reason": None, "checks": []}
        self.evidence: JsonObject = {
            "input": slot.condition.case.input,
            "output": None,
            "events": None,
            "before": None,
            "after": None,
        }
        self._stored: JsonObject | None = None

    def invalidate(self, error: InvalidTrial, kind: str | None = None) -> None:
        self.stage = Stage(error.stage or self.stage)
        kind = kind or (self.failure.kind if self.failure else None)
        if self.executed and self.failure is not None:
            return
        self.invalid = _error(kind, error.message, error.detail)

    def freeze_events(self) -> None:
        """Copy the events into the evidence. Later ones, as from a snapshot, are left out."""
        trial, evidence = self.trial, self.evidence
        if (children := trial.children) is not None:
            trial.children = None
            children.collect(trial)
        evidence["events"] = events = trial.events
        if trial.events_lost:
            events.append({**log(f"{TRUNCATED}: {trial.events_lost:,} events]")})
        evidence.update(trial.attached)
        said, replies = evidence["input"], evidence["output"]
        if trial.case.turns and "turns" not in evidence and isinstance(said, list):
            if not isinstance(replies, list) or len(replies) != len(said):
                replies = [*[None] * (len(said) - 1), replies]
            evidence["output"] = replies[-1]
            evidence["turns"] = [
                {"input": message, "output": reply}
                for message, reply in zip(said, replies, strict=False)
            ]

    def add_state(self, after: Json, changes: Json) -> None:
        self.has_state = True
        self.evidence["after"] = after
        if changes is not None:
            self.evidence["changes"] = changes

    def stored_evidence(self) -> JsonObject:
        """The evidence with secrets masked. It is `evidence` itself if there were none."""
        if self._stored is None:
            if self.evidence["events"] is None:
                self.freeze_events()
            if self.trial.gaps:
                self.evidence["gaps"] = list(self.trial.gaps)
            if self.design.system.logs_tool_calls:
                self.evidence["tool_calls_logged"] = True
            register_new_environment_secrets()
            self._stored = redact_json(self.evidence)
        return self._stored

    def execution_so_far(self, costs: Costs | None) -> JsonObject:
        """The duration and the usage, as checks read them and as the record will hold them."""
        usage = dict(self.trial.used)
        if usage:
            (costs or Costs(self.design)).price(usage, self.trial.observed)
        duration = None if self.duration is None else round(self.duration, 6)
        return {"duration_s": duration, "usage": usage}

    def record(self, costs: Costs | None = None) -> Record:
        """The finished record. Without `costs`, it has only those that the system reported."""
        trial, condition, measurement = self.trial, self.slot.condition, self.measurement
        error = self.invalid
        if error is not None:
            measurement["reason"] = error["message"]
        elif (failure := self.failure) is not None:
            error = _error(failure.kind, failure.message, failure.detail)
            fail_for_a_crash(measurement, error["message"])
        elif measurement["failure"] is None:
            error = _error(None, measurement["reason"], None)
        valid = measurement["failure"] is not None
        execution = {
            "stage": "complete" if valid else self.stage.value,
            "started_at": self.started_at,
            "duration_s": None if self.duration is None else round(self.duration, 6),
            "executed": self.executed,
            "error": error,
            "usage": dict(trial.used),
            "observed": redact_json(dict(trial.observed)) if trial.observed else {},
        }
        if trial.replayer is not None:
            execution["replay"] = trial.replayer.tally()
        if self.user is not None:
            execution["user"] = redact_json(self.user)
        if trial.waited:
            execution["waited_s"] = round(trial.waited, 3)
        if trial.printed:
            execution["printed"] = _printed(trial)
        if costs is not None:
            costs.fill(execution, measurement)
        record = Record(
            format=FORMAT,
            experiment_id=self.design.experiment_id,
            trial_id=self.trial_id,
            condition_id=condition.id,
            case_id=condition.case.id,
            repeat=self.slot.repeat,
            seed=self.slot.seed,
            status="valid" if valid else "invalid",
            system_metadata=self.design.labels,
            execution_metadata=execution,
            evidence=self.stored_evidence(),
            measurement=measurement,
        )
        if "commands" in trial.attached:  # The checks ran them, after the rest was collected.
            record["evidence"]["commands"] = redact_json(to_json(trial.attached["commands"]))
        if (perturbation := condition.perturbation) is not None:
            applied = self.evidence["input"] != condition.case.input or (
                trial.fault is not None and any("fault" in event for event in trial.events)
            )
            record["perturbation"] = {
                "id": perturbation.id,
                "kind": perturbation.kind,
                "applied": applied,
            }
        return record


def _error(kind: str | None, message: str, detail: str | None) -> JsonObject:
    register_new_environment_secrets()
    error = {"kind": kind, "message": stored_reason(message)}
    if detail:
        error["detail"] = to_json(redact(detail), _MAX_DETAIL)
    return error


def _printed(trial: TimedTrial) -> Json:
    start, lost, end = trial.printout()
    text = redact(start)
    if lost:
        mark = f"\n{TRUNCATED}: about {lost + 2 * _BESIDE_A_CUT:,} characters]\n"
        text = text[:-_BESIDE_A_CUT] + mark + redact(end)[_BESIDE_A_CUT:]
    return to_json(text)
