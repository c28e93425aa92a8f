"""Ask a model questions that aren't trials, under the same timeout and pacing as those that are.

What the ladder asks next depends on the last answer, so it can't be a list of cases.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from failrate.errors import InvalidTrial, RunAborted, SystemFailure
from failrate.experiment.case import Case
from failrate.probes.model import Answer, ProbedModel
from failrate.runner.blocking import run_blocking
from failrate.runner.services import Services
from failrate.runner.threads import CallThread
from failrate.runner.timed_trial import StepTimeout, TimedTrial

T = TypeVar("T")

_CASE = Case("probe")


class Asker:
    def __init__(self, model: ProbedModel, timeout: float, services: Services) -> None:
        self.model = model
        self._timeout = timeout
        self._services = services

    async def ask(self, prompt: str, max_tokens: int, ceiling: int | None = None) -> Answer:
        """Raises `SystemFailure` for the model's faults, and `RunAborted` for any other."""
        messages = [{"role": "user", "content": prompt}]
        request = {"messages": messages, "tools": [], "max_tokens": max_tokens}
        thread = CallThread()
        trial = TimedTrial(_CASE, 0, 0, self._services.scratch, self._services, thread)
        try:
            if not self.model.paces_itself:
                await trial.wait_turn(self.model.name)
            return await trial.step(self.model.answer(request, trial, ceiling), self._timeout)
        except StepTimeout as error:
            raise SystemFailure("timeout", str(error)) from None
        except InvalidTrial as error:
            remedy = "Wait a while, or ask for less: a lower --max-rate or a smaller --context."
            raise RunAborted("rate_limit", f"{error.message}.", remedy) from None
        finally:
            thread.close()


def converse(
    model: ProbedModel,
    work: Callable[[Asker], Awaitable[T]],
    timeout: float,
    max_rate: float | None,
) -> T:
    """Run `work` to its end. Ctrl-C or SIGTERM raises `KeyboardInterrupt`, and leaves no result."""
    tasks: list[asyncio.Future[T]] = []

    async def main() -> T:
        services = Services(max_rate)
        tasks.append(asyncio.ensure_future(work(Asker(model, timeout, services))))
        try:
            return await tasks[0]
        finally:
            services.close()
            await model.close()

    def interrupt(force: bool) -> None:
        asyncio.get_running_loop().call_soon(lambda: tasks[0].cancel())

    try:
        return run_blocking(main(), interrupt)
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
