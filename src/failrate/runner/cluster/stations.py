"""The driver's side of the stations: start them, choose among them, and talk to them."""

from __future__ import annotations

import asyncio
import contextlib
import pickle
import time
from collections.abc import Coroutine
from typing import Any

from failrate._version import __version__
from failrate.errors import RunAborted
from failrate.experiment.usercode import describe_error
from failrate.runner.cluster import tasks
from failrate.runner.cluster.messages import BackOff, Keep, Load, Message, Stop
from failrate.runner.cluster.scheduler import Scheduler, WorkerGone, no_workers, patience
from failrate.runner.services import Services


class StationLost(Exception):
    def __init__(self, *, reached: bool) -> None:
        self.reached = reached
        """Whether the message may have got there."""


class _Unfit(Exception):
    """Why a worker can't run this experiment."""


class StationLink:
    def __init__(self, worker: str) -> None:
        self.worker = worker
        self.address: tasks.Address | None = None
        self.ready = asyncio.Event()
        self.open = True
        """Whether it takes further trials."""
        self.under_way = 0
        self.collected: list[int] = []


class Stations:
    """The pool of a run's stations.

    A worker gets its station when it is first chosen, so those that join later take part.
    """

    def __init__(self, scheduler: Scheduler, services: Services, entry: str, load: Load) -> None:
        self.scheduler = scheduler
        self.services = services
        self._entry = entry
        self._load = load
        self._current: dict[str, StationLink] = {}
        self._loaded: list[StationLink] = []
        self._unfit: dict[str, str] = {}
        self._held_until: dict[str, float] = {}
        self._background: set[asyncio.Task[None]] = set()

    async def take(self) -> StationLink:
        """A ready station on the least busy worker. The caller lowers its `under_way` again."""
        while True:
            worker = await self.scheduler.find(self._least_busy)
            if worker is None:
                raise no_workers(self.scheduler.address)
            station = self._current.get(worker)
            if station is None or not station.open:
                station = self._current[worker] = StationLink(worker)
                self.in_background(self._run(station))
            station.under_way += 1
            await station.ready.wait()
            if station.open:
                return station

    def _least_busy(self) -> str | None:
        workers = self.scheduler.workers
        fit = [worker for worker in workers if worker not in self._unfit]
        if workers and not fit:
            cause, _, remedy = self._unfit[worker := next(iter(workers))].partition("\n")
            cause = f"no Dask worker can run the experiment. On {worker}, {cause}"
            raise RunAborted("cluster", cause, remedy)

        def busyness(worker: str) -> tuple[float, bool]:
            station = self._current.get(worker)
            if station is None or not station.open:
                return 0, True
            return station.under_way / workers[worker], False

        return min(fit, key=busyness, default=None)

    async def _run(self, station: StationLink) -> None:
        try:
            await self._start(station)
            self._loaded.append(station)
            station.ready.set()
            await self._exchange(station.worker, station, Keep())
        except _Unfit as error:
            self._unfit[station.worker] = str(error)
            cause = str(error).partition("\n")[0]
            message = f"Not every Dask worker could be used. On {station.worker}, {cause}"
            self.services.notify("worker_unused", message)
        finally:
            station.open = False
            station.ready.set()

    async def _start(self, station: StationLink) -> None:
        scheduler, worker = self.scheduler, station.worker
        install = f"Install failrate {__version__} on every worker, and restart them."
        try:
            if (version := await scheduler.version_on(worker)) != __version__:
                raise _Unfit(f"failrate is version {version}, not {__version__}.\n{install}")
            station.address = await scheduler.call(worker, tasks.start, self._entry, 2 * patience())
            why = await self._exchange(worker, station, self._load)
        except (_Unfit, WorkerGone, RunAborted):
            raise
        except ImportError as error:
            raise _Unfit(f"failrate can't be imported: {error}.\n{install}") from None
        except StationLost:
            why = "the process that imports your files died.\nTry the experiment on that machine."
        except Exception as error:
            why = f"starting a process failed: {describe_error(error)}"
        if why is not None:
            raise _Unfit(why)

    async def ask(self, station: StationLink, message: Message) -> Any:
        """If the station's worker has died, any other on that machine can carry the message."""
        scheduler = self.scheduler
        while worker := await scheduler.find(lambda: scheduler.beside(station.worker)):
            try:
                return await self._exchange(worker, station, message)
            except WorkerGone:
                self.services.notify(
                    "worker_lost",
                    f"The Dask worker {worker} went away during the run. No trial was run twice.",
                )
        raise StationLost(reached=True)

    async def _exchange(self, worker: str, station: StationLink, message: Message) -> Any:
        data = pickle.dumps(message)
        try:
            reply = await self.scheduler.call(worker, tasks.exchange, station.address, data)
            return pickle.loads(reply or b"")
        except (EOFError, pickle.UnpicklingError):
            station.open = False
            raise StationLost(reached=reply is not None) from None
        except (WorkerGone, RuntimeError, OSError):
            station.open = False
            await asyncio.sleep(0.25)  # Until the scheduler has heard of it.
            raise WorkerGone from None

    def back_off(self, service: str, seconds: float) -> None:
        self.services.throttle.back_off(service, seconds)
        until = time.monotonic() + seconds
        self._held_until[service] = max(self._held_until.get(service, 0), until)

    def back_offs(self) -> list[BackOff]:
        now = time.monotonic()
        return [BackOff(name, end - now) for name, end in self._held_until.items() if end > now]

    def in_background(self, work: Coroutine[Any, Any, object]) -> None:
        """For work that nobody waits for. Whatever goes wrong in it, the lanes meet too."""

        async def quietly() -> None:
            with contextlib.suppress(StationLost, WorkerGone, RunAborted):
                await work

        self._background.add(task := asyncio.create_task(quietly()))
        task.add_done_callback(self._background.discard)

    async def close(self, seconds: float) -> None:
        """A station that hasn't stopped by then is killed, when its tasks are cancelled."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*map(self._stop, self._loaded)), seconds)
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)

    async def _stop(self, station: StationLink) -> None:
        if worker := self.scheduler.beside(station.worker):
            with contextlib.suppress(StationLost, WorkerGone, RunAborted):
                for notice in await self._exchange(worker, station, Stop()):
                    self.services.notify(notice.code, notice.message)
