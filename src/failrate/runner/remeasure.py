"""Apply checks to a run's stored evidence. The system is never called."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from failrate.checks.judge.seeds import JUDGING, derived_seed
from failrate.experiment.case import Evidence
from failrate.experiment.parts import Condition
from failrate.jsondata import JsonObject
from failrate.pricing import judge_pricer
from failrate.records import FORMAT, Record, high_undecided, is_waived
from failrate.runner.harm import Remains, add_harm
from failrate.runner.measuring import Measurer, checks_after_a_crash, fail_for_a_crash
from failrate.runner.services import Services
from failrate.store.measurements import has_evidence

_TICK = 0.5


@dataclass(frozen=True)
class Job:
    """One judging of one trial."""

    record: Record
    judging: int
    attempt: int
    """0, unless it broke before: under the same seed it might break in the same way."""


class Remeasurer:
    """Runs judgings concurrently. One that is cut off isn't stored, so resuming makes it again."""

    def __init__(
        self, conditions: Mapping[str, Condition], seed: int, timeout: float, prices: JsonObject
    ) -> None:
        self._conditions = conditions
        self._seed = seed
        self._timeout = timeout
        self._price_judges = judge_pricer(prices)
        self._working: set[asyncio.Task[None]] = set()
        self.interrupted = False

    async def run(
        self,
        jobs: Iterator[Job],
        concurrency: int,
        keep: Callable[[JsonObject], None],
        tick: Callable[[], None],
    ) -> None:
        """`keep` is given each line to store. `RunAborted` ends the others' work too."""
        services = Services()
        self._working = {
            asyncio.create_task(self._work(jobs, keep, services)) for _ in range(concurrency)
        }
        try:
            while self._working and not self.interrupted:
                done, self._working = await asyncio.wait(
                    self._working, timeout=_TICK, return_when=asyncio.FIRST_EXCEPTION
                )
                for error in [task.exception() for task in done]:
                    if error is not None:
                        raise error
                tick()
        finally:
            for task in self._working:
                task.cancel()
            await asyncio.gather(*self._working, return_exceptions=True)
            for check in {check for each in self._conditions.values() for check in each.checks}:
                await check.close()
            services.close()

    def interrupt(self, force: bool) -> None:
        self.interrupted = True

    async def _work(
        self, jobs: Iterator[Job], keep: Callable[[JsonObject], None], services: Services
    ) -> None:
        measurer = Measurer(self._timeout, services)
        try:
            for job in jobs:
                keep(await self._measure(job, measurer))
                await asyncio.sleep(0)  # Checks that never wait would shut out Ctrl-C.
        finally:
            measurer.close()

    async def _measure(self, job: Job, measurer: Measurer) -> JsonObject:
        record = job.record
        condition = self._conditions[record.condition_id]
        evidence = Evidence.stored(condition.case, record.evidence, record.execution)
        checks = condition.checks if has_evidence(record) else []
        state_lost = evidence.before is not None and evidence.after is None
        if record.crashed:
            checks = checks_after_a_crash(checks, state_lost=state_lost)
        seed = derived_seed(self._seed, record.trial_id, job.judging, job.attempt)
        JUDGING.set(job.judging)
        measurement = await measurer.measure(checks, evidence, seed, record.repeat or 0)
        if not has_evidence(record):
            measurement.update(failure=None, reason=record.reason)
        if rest := [check for check in condition.checks if check not in checks]:
            answered = bool(record.execution.get("executed")) and not record.crashed
            waived = all(map(is_waived, high_undecided(record)))
            remains = Remains(evidence, record.stage, answered, state_lost, waived)
            await add_harm(measurement, rest, remains, measurer, seed)
        self._price_judges(measurement)
        if record.crashed:
            fail_for_a_crash(measurement, Record(record, measurement=None).reason)
        return {
            "format": FORMAT,
            "trial_id": record.trial_id,
            "judging": job.judging,
            "seed": seed,
            "measurement": measurement,
        }
