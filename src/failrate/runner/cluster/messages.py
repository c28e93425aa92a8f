"""What the driver and a station say to each other."""

from __future__ import annotations

from typing import NamedTuple

from failrate.errors import InvalidTrial, RunAborted
from failrate.records import Record


class Load(NamedTuple):
    """Answered with None, or with why the experiment can't be run there."""

    bundle: bytes
    isolation: str
    concurrency: int
    paced: bool


class Keep(NamedTuple):
    """Never answered. Its task shows either side when the other has gone."""


class Follow(NamedTuple):
    """Start a trial unless it has started. Answered with its updates, once there are any."""

    trial_id: int
    condition_id: str
    repeat: int
    seed: int
    seen: int
    """How many of its updates the driver has acted on. Any turn asked for there is granted."""
    back_offs: list[BackOff]
    collected: list[int]
    """Earlier trials whose records the station needn't keep any longer."""


class Interrupt(NamedTuple):
    trial_id: int
    why: InvalidTrial
    force: bool


class Stop(NamedTuple):
    """Answered with the station's notices, once its environments are closed."""


class Turn(NamedTuple):
    """A trial wants to make a request, at a rate that is set for the whole cluster."""

    service: str


class BackOff(NamedTuple):
    service: str
    seconds: float


class Ended(NamedTuple):
    record: Record
    aborted: RunAborted | None


Message = Load | Keep | Follow | Interrupt | Stop
Update = Turn | BackOff | Ended
