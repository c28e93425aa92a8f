"""The driver's connection to a Dask scheduler: which workers there are, and calls to them."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import logging
import os
import pkgutil
import re
import warnings
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker
from distributed.comm.addressing import get_address_host

from failrate.errors import BadInput, RunAborted
from failrate.text import duration

_POLL = 0.25
_LONGEST_CONNECT = 10.0
_HOST_AND_PORT = re.compile(r"(\w+://)?[^/\s]+:\d{1,5}")
_EXAMPLE = "Give the address that `dask scheduler` prints, such as tcp://10.0.0.5:8786."


class WorkerGone(Exception):
    """The worker left before it answered, whether or not it began the task."""


def patience() -> float:
    """Seconds to wait for a worker or the scheduler: Dask's own setting, 30 by default."""
    return float(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))


def count_threads(address: str) -> int:
    """The threads of all the workers, once there is one. It raises if the cluster is no use."""
    with _quiet(), _connecting(address):
        client: Any = _client(address, asynchronous=False)
    with _quiet(), client:
        try:
            client.wait_for_workers(1, timeout=patience())
        except TimeoutError:
            raise no_workers(address) from None
        return int(sum(client.nthreads().values()))


def no_workers(address: str) -> RunAborted:
    cause = f"the Dask cluster at {address} has had no workers for {duration(patience())}."
    return RunAborted("cluster", cause, f"Start some with: dask worker {address}")


def _client(address: str, asynchronous: bool) -> Any:
    # Dask would take no address as a call to start a cluster, and no port as port 0.
    if not address.startswith("inproc://") and not _HOST_AND_PORT.fullmatch(address):
        raise ValueError("it is not a host and a port")
    timeout = min(patience(), _LONGEST_CONNECT)
    kind: Any = Client
    return kind(
        address, timeout=timeout, asynchronous=asynchronous, set_as_default=False, name="failrate"
    )


@contextlib.contextmanager
def _connecting(address: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise BadInput(f"--dask can't use `{address}`: {error}.", _EXAMPLE) from None
    except (OSError, RuntimeError) as error:
        cause = f"no Dask scheduler answers at {address} ({error})."
        raise RunAborted("cluster", cause, _EXAMPLE) from None


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs tracebacks for what is then explained in words."""
    loggers = [logging.getLogger(f"distributed.{name}") for name in ("client", "batched")]
    levels = {logger: logger.level for logger in loggers}
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _by_value() -> Callable[..., Any]:
    """A task that names its function, so that the scheduler needs no failrate to unpickle it."""

    def failrate(name: str, *arguments: object) -> object:
        return pkgutil.resolve_name(name)(*arguments)

    return failrate


class Scheduler:
    def __init__(self, address: str) -> None:
        self.address = address
        self.workers: dict[str, int] = {}
        """The number of threads of each, by its address."""
        self.trouble: RunAborted | None = None
        self._client: Any = None
        self._leaving: dict[str, asyncio.Future[None]] = {}
        self._keys = map(f"failrate-{os.urandom(8).hex()}-{{}}".format, itertools.count())
        self._task = _by_value()

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """If it can't connect, `trouble` says why, as it does if the connection is lost."""
        with _quiet():
            try:
                with _connecting(self.address):
                    self._client = await _client(self.address, asynchronous=True)
            except RunAborted as error:
                self.trouble = error
                yield
                return
            watching = asyncio.create_task(self._watch())
            try:
                yield
            finally:
                watching.cancel()
                with contextlib.suppress(OSError):
                    await asyncio.wait_for(self._client.close(), _LONGEST_CONNECT)

    async def _watch(self) -> None:
        """Dask would hold a task for a worker that has gone, and never say so."""
        with contextlib.suppress(Exception):
            while self._client.status == "running":
                self._update(await asyncio.wait_for(self._client.nthreads(), patience()))
                await asyncio.sleep(_POLL)
        self._lost()

    def _update(self, workers: dict[str, int]) -> None:
        for worker in self.workers.keys() - workers:
            self._leaving.pop(worker).set_result(None)
        for worker in workers.keys() - self.workers:
            self._leaving[worker] = asyncio.get_running_loop().create_future()
        self.workers = {} if self.trouble else workers

    def _lost(self) -> RunAborted:
        self.trouble = self.trouble or RunAborted(
            "cluster", f"the Dask scheduler at {self.address} went away.", "Start it again."
        )
        self._update({})
        return self.trouble

    async def find(self, choose: Callable[[], str | None]) -> str | None:
        """The worker that `choose` gives, as soon as it gives one, or None if it doesn't."""
        for _ in range(round(patience() / _POLL) + 1):
            if self.trouble:
                raise self.trouble
            if worker := choose():
                return worker
            await asyncio.sleep(_POLL)
        return None

    def beside(self, worker: str) -> str | None:
        """That worker, or else another on its machine."""
        if worker in self.workers:
            return worker
        host = get_address_host(worker)
        return next((other for other in self.workers if get_address_host(other) == host), None)

    async def version_on(self, worker: str) -> object:
        return await self._submit(worker, pkgutil.resolve_name, "failrate:__version__")

    async def call(self, worker: str, function: Callable[..., Any], *arguments: object) -> Any:
        name = f"{function.__module__}:{function.__name__}"
        return await self._submit(worker, self._task, name, *arguments)

    async def _submit(self, worker: str, *task: object) -> Any:
        if self.trouble or self._client.status != "running":
            raise self._lost()
        if worker not in self.workers:
            raise WorkerGone
        with warnings.catch_warnings(action="ignore"):  # Of a large bundle, which is sent once.
            future = self._client.submit(*task, key=next(self._keys), workers=[worker], pure=False)
        result = asyncio.ensure_future(future)
        try:
            await asyncio.wait([result, self._leaving[worker]], return_when=asyncio.FIRST_COMPLETED)
            if self.trouble or (result.done() and future.cancelled()):
                raise self._lost()
            if not result.done() or isinstance(result.exception(), KilledWorker):
                raise WorkerGone
            return result.result()
        finally:
            if not result.cancel() and not result.cancelled():
                result.exception()
            future.release()
