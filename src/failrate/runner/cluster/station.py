"""A station: the process beside a Dask worker that runs one run's trials there."""

from __future__ import annotations

import asyncio
import contextlib
import os
import pickle
import signal
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path

from failrate.errors import FailrateError, RunAborted
from failrate.experiment.parts import Design
from failrate.experiment.usercode import describe_error
from failrate.programs.scratch import remove_tree
from failrate.records import Notice
from failrate.redaction import redact, register_environment_secrets
from failrate.runner.blocking import run_until_done
from failrate.runner.cluster.messages import Ended, Follow, Interrupt, Keep, Load, Update
from failrate.runner.cluster.updates import FEED, Feed, RelayedThrottle
from failrate.runner.placement import LocalPlacement
from failrate.runner.services import Services
from failrate.runner.slots import Slot
from failrate.runner.trial_loop import Lane

Unpack = Callable[[bytes, Path], Design]
"""Lays a bundle's files out in a folder, and builds its design."""


def run_station(listener: int, path: str, lease: float, unpack: Unpack) -> None:
    folder = Path(path).parent
    threading.Thread(target=_end_when_forgotten, args=(path, lease), daemon=True).start()
    register_environment_secrets()
    try:
        with socket.socket(fileno=listener) as server:
            server.set_inheritable(False)
            _load_and_serve(server, folder, unpack)
    finally:
        _end(folder)


def _end(folder: Path) -> None:
    """With whatever the user's code started. The warden sees to the rest."""
    remove_tree(str(folder))
    os.killpg(0, signal.SIGKILL)


def _end_when_forgotten(path: str, lease: float) -> None:
    """Counted in ticks, so that neither a changed clock nor a suspended machine ends a lease."""
    renewed, quiet = 0.0, 0.0
    with contextlib.suppress(OSError):
        while quiet < lease:
            time.sleep(0.5)
            before, renewed = renewed, os.stat(path).st_mtime
            quiet = quiet + 0.5 if renewed == before else 0
    _end(Path(path).parent)


def _load_and_serve(server: socket.socket, folder: Path, unpack: Unpack) -> None:
    """The user's files are imported before any loop runs, as they are on the driver."""
    with server.accept()[0] as channel, channel.makefile("rb") as incoming:
        load: Load = pickle.loads(incoming.read())
        try:
            design = unpack(load.bundle, folder)
            placement = LocalPlacement.choose(design, load.isolation, load.concurrency)
        except Exception as error:
            why = str(error) if isinstance(error, FailrateError) else describe_error(error)
            channel.sendall(pickle.dumps(redact(why)))
            return
        channel.sendall(pickle.dumps(None))
    loop = asyncio.new_event_loop()
    run_until_done(loop.create_task(_Station(placement, folder, load.paced).serve(server)))


class _Station:
    def __init__(self, placement: LocalPlacement, folder: Path, paced: bool) -> None:
        self.placement = placement
        self.folder = folder
        self.conditions = {condition.id: condition for condition in placement.design.conditions}
        self.services = Services()
        self.services.throttle = self.throttle = RelayedThrottle(paced)
        self.idle: list[tuple[Lane, Feed]] = []
        self.busy: dict[int, tuple[Lane, Feed, asyncio.Task[None]]] = {}
        self.updates: dict[int, list[Update]] = {}
        self.interrupted: dict[int, Interrupt] = {}
        self.unanswered: list[asyncio.StreamWriter] = []
        self.stopping: asyncio.Queue[asyncio.StreamWriter] = asyncio.Queue()

    async def serve(self, server: socket.socket) -> None:
        async with self.placement.hosting():
            await asyncio.start_unix_server(self._answer, sock=server, backlog=socket.SOMAXCONN)
            writer = await self.stopping.get()
            await asyncio.gather(*(lane.close() for lane, _ in self.idle))
        self.services.close()
        await _reply(writer, [Notice(n.code, redact(n.message)) for n in self.services.notices])

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        message = pickle.loads(await reader.read())
        if isinstance(message, Follow):
            await _reply(writer, await self._follow(message))
        elif isinstance(message, Interrupt):
            self.interrupted[message.trial_id] = message
            self._interrupt(message.trial_id)
            await _reply(writer, None)
        elif isinstance(message, Keep):
            self.unanswered.append(writer)
        else:
            self.stopping.put_nowait(writer)

    async def _follow(self, message: Follow) -> list[Update]:
        trial_id = message.trial_id
        for earlier in message.collected:
            self.updates.pop(earlier, None)
        for back_off in message.back_offs:
            self.throttle.here.back_off(*back_off)
        if trial_id not in self.updates:
            slot = Slot(self.conditions[message.condition_id], message.repeat, message.seed)
            lane, feed = (
                self.idle.pop() if self.idle else (self.placement.lane(self.services), Feed())
            )
            self.updates[trial_id] = feed.restart()
            task = asyncio.create_task(self._run(lane, feed, slot, trial_id))
            self.busy[trial_id] = lane, feed, task
            # An interruption may have overtaken the trial on its way here.
            asyncio.get_running_loop().call_soon(self._interrupt, trial_id)
        updates = self.updates[trial_id]
        if trial_id in self.busy:
            await self.busy[trial_id][1].wait_beyond(message.seen, updates)
        return updates[message.seen :]

    def _interrupt(self, trial_id: int) -> None:
        if trial_id in self.busy and (message := self.interrupted.get(trial_id)):
            self.busy[trial_id][0].interrupt(message.why, message.force)

    async def _run(self, lane: Lane, feed: Feed, slot: Slot, trial_id: int) -> None:
        FEED.set(feed)
        try:
            record, aborted = await lane.run(slot, trial_id)
        except BaseException:
            _end(self.folder)
            raise
        if aborted and aborted.code == "worker" and record.execution["duration_s"] is not None:
            # The warden died under a running system, which may have been the cause.
            _end(self.folder)
        if aborted:
            aborted = RunAborted(aborted.code, redact(aborted.cause), redact(aborted.remedy))
        feed.post(Ended(record, aborted))
        del self.busy[trial_id]
        self.idle.append((lane, feed))


async def _reply(writer: asyncio.StreamWriter, reply: object) -> None:
    with contextlib.suppress(OSError):
        writer.write(pickle.dumps(reply))
        writer.write_eof()
        writer.close()
        await writer.wait_closed()
