"""`explain`: find by experiment the model call that decided a failure."""

from __future__ import annotations

import asyncio
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from failrate.analysis.explaining import Continuation, forecast_of, rates_by_step, spent_on
from failrate.analysis.shapes.replay import Count, DifferenceJson, ExplanationJson, Finding
from failrate.api.rerunning import Rerun, RunLike, SpecLike, StoredTrial, difference_of
from failrate.api.result import Result
from failrate.blocks import Model, Where
from failrate.errors import BadInput, RunAborted
from failrate.pricing import currency_of
from failrate.records import FORMAT, Notice, Record
from failrate.redaction import redact_json
from failrate.replaying.actions import actions_in
from failrate.replaying.replayer import Replayer
from failrate.report.words.replay import explanation_sentence
from failrate.runner.limits import Limits, Spending, paid_usage
from failrate.spec.model import Concurrency, Seconds, Seed, Trials
from failrate.stats.gate import ALPHA
from failrate.stats.step_search import StepSearch, confirming_trials, rise_p_value

MAX_TRIALS = 80
_WHOLE_REPLAYS = 3
"""Tries to make the trial fail again with every reply replayed, before any call is paid for."""
_INVALID_IN_A_ROW = 5
_ALWAYS = 10
"""So many fresh trials must fail, and none pass, to say that the case always fails."""
_MOST_ACTIONS = 5
_Positive = Annotated[float, Field(gt=0)]


class ExplainOptions(Model):
    max_trials: Trials = MAX_TRIALS
    max_cost: _Positive | None = None
    max_tokens: Annotated[int, Field(gt=0)] | None = None
    max_time: Seconds | None = None
    max_rate: _Positive | None = None
    concurrency: Concurrency | None = None
    seed: Seed | None = None


class Explanation(Result[ExplanationJson]):
    """What `failrate explain --json` prints."""


def explain(
    run: RunLike, trial: int, *, spec: SpecLike = None, max_trials: int = MAX_TRIALS, **options: Any
) -> Explanation:
    """Find the model call that decided a failed trial. It makes live calls, which cost money.

    It replays the trial up to a step and lets the model go on, up to `max_trials` times. The
    options are `max_cost`, `max_tokens`, `max_time`, `max_rate`, `concurrency` and `seed`.
    """
    return Explanation(Explainer(run, trial, spec, {**options, "max_trials": max_trials}).run())


class _Over(Exception):
    """The experiment can't go on."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class Explainer:
    """One `failrate explain`. Making one checks its input and works out the likely cost."""

    def __init__(self, run: RunLike, trial: int, spec: SpecLike, options: dict[str, Any]) -> None:
        self.options = chosen = Where(Path.cwd(), keys=("explain",)).parse(ExplainOptions, options)
        self.stored = stored = StoredTrial.find(run, trial)
        self.steps = len(stored.recording.steps)
        if not stored.record.failed or not self.steps:
            state = {True: "made no model call", False: "passed", None: "is invalid"}
            raise BadInput(
                f"trial {stored.number} {state[stored.record.failed]}, so no step is to blame.",
                "Choose a failed trial: `failrate show RUN --failed` lists them.",
                file=stored.source.path,
            )
        self._rerun = Rerun(stored, stored.design(spec), chosen.concurrency, stored.was_isolated)
        self.forecast = forecast_of(stored.record, stored.recording, chosen.max_trials)
        self.currency = currency_of(self._rerun.design.spec.get("prices"))
        self.on_trial: Callable[[int], None] = lambda count: None
        """Told how many trials have ended."""
        self._spending = Spending(Limits(chosen.max_cost, chosen.max_tokens, chosen.max_time))
        self._seeds = random.Random(chosen.seed)
        self._done: list[Continuation] = []
        self._confirming: list[Continuation] = []
        self._started = 0
        self._reach = self.steps
        """The most replies that a continuation has never failed to replay."""
        self._difference: DifferenceJson | None = None
        self._limit: str | None = None
        self._tested: int | None = None

    def run(self) -> ExplanationJson:
        began = time.monotonic()
        finding = self._rerun.conduct(self._experiment)
        result: ExplanationJson = redact_json(self._result(finding, time.monotonic() - began))
        return result

    async def _experiment(self) -> Finding | None:
        """A finding if it was cut short. Otherwise the confirming trials decide."""
        async with self._rerun.opened(False, self.options.max_rate):
            try:
                await self._replay_whole()
                each = confirming_trials(self.options.max_trials)
                step = await self._search(self.options.max_trials - 2 * each)
                await self._confirm(step, each)
            except _Over as over:
                return over.finding
        return None

    async def _replay_whole(self) -> None:
        """See, at no cost, that today's code still makes the recorded calls and still fails."""
        for _ in range(min(_WHOLE_REPLAYS, self.options.max_trials)):
            self._started += 1
            record, replayer = await self._rerun.trial()
            if self._keep(self.steps, record, replayer).failed is not False:
                return
        raise _Over("not_reproduced")

    async def _search(self, budget: int) -> int:
        search = StepSearch(self._reach)
        while not search.is_sure and self._started < budget:
            ended = await self._continue(search.next_held())
            search.limit(self._reach)
            if ended.failed is not None:
                search.add(ended.held, ended.failed)
        return search.best

    async def _confirm(self, step: int, each: int) -> None:
        """The sides alternate, so that a bad minute at the model's server falls on both."""
        self._tested = step
        waiting = [step - 1, step] * each

        async def work() -> None:
            while waiting and self._started < self.options.max_trials:
                ended = await self._continue(waiting.pop(0))
                if step > self._reach:
                    raise _Over("not_held")
                self._confirming.append(ended)

        lanes = [asyncio.ensure_future(work()) for _ in range(self._rerun.placement.concurrency)]
        await asyncio.wait(lanes, return_when=asyncio.FIRST_EXCEPTION)
        waiting.clear()
        for outcome in await asyncio.gather(*lanes, return_exceptions=True):
            if outcome is not None:
                raise outcome

    async def _continue(self, held: int) -> Continuation:
        """Replay the first `held` replies from a fresh start, and let the model go on."""
        if reason := self._spending.reached():
            self._limit = reason
            raise _Over("limit")
        self._started += 1
        record, replayer = await self._rerun.trial(hold=held, salt=self._seeds.getrandbits(63))
        return self._keep(held, record, replayer)

    def _keep(self, held: int, record: Record, replayer: Replayer) -> Continuation:
        """Count a trial. One that left the recording early says nothing about its step."""
        self._spending.add(record)
        matched = replayer.steps_replayed
        left_early = matched < held and (record.valid or replayer.stopped)
        failed = None if left_early or replayer.stopped else record.failed
        actions = actions_in(replayer.calls, replayer.folder)
        following = actions[held] if held < len(actions) else None
        is_invalid = not (record.valid or replayer.stopped)
        ended = Continuation(held, failed, is_invalid, following, replayer.live, paid_usage(record))
        self._done.append(ended)
        self.on_trial(len(self._done))
        if left_early and matched < self._reach:
            self._reach, self._difference = matched, difference_of(replayer)
            # A difference that `replay.ignore` can remove is better fixed than paid around.
            if not matched or (self._difference and self._difference["ignore"]):
                raise _Over("not_held")
        latest = self._done[-_INVALID_IN_A_ROW:]
        if sum(each.is_invalid for each in latest) == _INVALID_IN_A_ROW:
            cause = f"{_INVALID_IN_A_ROW} trials in a row couldn't be measured: {record.reason}"
            raise RunAborted("invalid_trials", cause, "Mend that, then explain the trial again.")
        return ended

    def _count(self, held: int) -> Count:
        outcomes = [each.failed for each in self._confirming if each.held == held]
        return {"failed": outcomes.count(True), "trials": len(outcomes) - outcomes.count(None)}

    def _result(self, cut_short: Finding | None, seconds: float) -> ExplanationJson:
        stored, tested = self.stored, self._tested or 0
        before, after = self._count(tested - 1), self._count(tested)
        p_value = None
        if cut_short is None and before["trials"] and after["trials"]:
            p_value = rise_p_value(*((side["failed"], side["trials"]) for side in (before, after)))
        outcome = cut_short or self._finding(p_value)
        step = tested if outcome == "step" else None
        passed = Counter(
            each.following or "made no such call"
            for each in self._done
            if step and each.held == step - 1 and each.failed is False
        )
        result: ExplanationJson = {
            "format": FORMAT,
            "sentence": "",
            "run": stored.source.path,
            "experiment_id": self._rerun.design.experiment_id,
            "trial": stored.number,
            "case": stored.record.condition_id,
            "recorded": stored.verdict,
            "outcome": outcome,
            "step": step,
            "tested": self._tested,
            "steps": self.steps,
            "before": before,
            "after": after,
            "p_value": p_value,
            "trials": len(self._done),
            "invalid": sum(each.is_invalid for each in self._done),
            "rates": rates_by_step(each for each in self._done if each.held <= self._reach),
            "actions": actions_in(stored.recording.calls, stored.recording.folder),
            "passing": [{"did": did, "count": n} for did, n in passed.most_common(_MOST_ACTIONS)],
            "difference": self._difference,
            "forecast": self.forecast,
            "spent": spent_on(self._done, seconds),
            "currency": self.currency,
            "warnings": [notice.to_dict() for notice in self._notices(step)],
        }
        result["sentence"] = explanation_sentence(result, self._reach, self._limit)
        return result

    def _finding(self, p_value: float | None) -> Finding:
        if p_value is not None and p_value <= ALPHA:
            return "step"
        fresh = [each.failed for each in self._done if each.held == 0 and each.failed is not None]
        if len(fresh) >= _ALWAYS and all(fresh):
            return "always_fails"
        return "not_held" if self._reach < self.steps else "no_step"

    def _notices(self, step: int | None) -> Iterator[Notice]:
        yield from self._rerun.notices
        if step and self._reach < self.steps:
            message = f"The calls after {self._reach} weren't tested: they can't be replayed."
            yield Notice("not_held", message)
        places = [-1, *self.stored.recording.steps]
        between = self.stored.recording.calls[places[step - 1] + 1 : places[step]] if step else ()
        if any(call.by == "user" for call in between):
            message = "The simulated user spoke just before this call, and may be the cause."
            yield Notice("user_turn", message)
