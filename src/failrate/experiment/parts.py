"""The base classes of systems, environments, checks and perturbations, and the `Design` of them.

A part must be picklable, since it may be sent to a worker process: it opens sessions and files
on first use, not in its constructor. It calls the user's functions only through `trial.call`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from failrate.errors import BadInput
from failrate.experiment.capture import Capture
from failrate.experiment.case import Case, Evidence, Verdict
from failrate.experiment.checkouts import Checkout, Checkouts
from failrate.experiment.conversation import Turn, User
from failrate.experiment.defaults import DEFAULT_MAX_INVALID, DEFAULT_TIMEOUT, DEFAULT_TRIALS
from failrate.experiment.trial import Trial
from failrate.jsondata import Json, JsonObject
from failrate.kinds import Kind


class System(Kind, ABC):
    """The system under test. One instance serves every trial in a process, concurrently."""

    runs_on_loop: bool = False
    """Whether it is the user's own coroutine, whose environment must share the loop's thread."""
    paces_itself: ClassVar[bool] = False
    """Whether it calls `trial.wait_turn` before each request. If not, a trial is one request."""
    logs_tool_calls: bool = False
    """Whether it is known to log its tool calls, so that a trial with none really made none."""
    converses: bool = False
    """Whether every case is a conversation, whose messages go to `take_turn` one at a time."""
    has_servers: bool = False
    """Whether each trial needs `start_servers` and `stop_servers`, which are off its clock."""
    never_labels: ClassVar[Sequence[str]] = ()
    """Keys of its block that people put beside it by mistake, where they would only be labels."""

    @classmethod
    def build(cls, value: Any, where: Any, environment: EnvironmentKind | None) -> System:
        """Make one from the value of its key in a spec, whose `Where` is `where`."""
        raise NotImplementedError

    @classmethod
    def build_for_turns(cls, value: Any, where: Any, environment: EnvironmentKind | None) -> System:
        """`build`, for a spec that has a simulated user or `conversation: true`."""
        raise BadInput(
            f"a `{cls.kind}` system can't hold a conversation, since it runs once for each trial.",
            "Serve it over `http`, or call it from a `python` function. Without `user` and "
            "`conversation`, it gets a case's `turns` as one list.",
        )

    def takes_turns(self, case: Case) -> bool:
        """Whether this case goes to `take_turn`, and not to `run`."""
        return self.converses

    async def take_turn(self, turn: Turn, trial: Trial, env: object) -> object:
        """Return the reply to one message, as `run` does. `trial.memory` lasts between turns."""
        raise NotImplementedError

    @abstractmethod
    async def run(self, input: Json, trial: Trial, env: object) -> object:
        """Return the output. `input` is a fresh copy; `env` is the environment's `handle`.

        `SystemFailure` and any other exception make a failed trial, `InvalidTrial` an invalid
        one, and `RunAborted` stops the run. At the timeout the call is cancelled.
        """

    def prepare(self, case: Case) -> None:
        """Raise `BadInput` now, before any trial is paid for, if this can't run `case`."""

    async def start_servers(self, trial: Trial, env: object) -> None:
        """Start what the system needs for this trial. Any exception makes the trial invalid."""

    async def stop_servers(self, trial: Trial) -> None:
        """Called before the second snapshot, however the start or the trial ended."""

    def controlled(self) -> JsonObject:
        """The settings that the experiment holds fixed, for the manifest."""
        return {}

    def latent(self) -> list[str]:
        """What may affect a trial, and can be neither set nor seen."""
        return []

    async def close(self) -> None:
        """Release connections. The system may be used again afterwards."""


class Environment(ABC):
    """The state that a system acts on. Each concurrent trial has an instance to itself.

    Any exception makes the trial invalid at that stage; `InvalidTrial` gives the exact words.
    """

    handle: object = None
    """What a Python system receives as `env`, and where `chat` finds tools by name."""

    @abstractmethod
    async def reset(self, case: Case, trial: Trial) -> None: ...

    @abstractmethod
    async def verify(self, case: Case, trial: Trial) -> None:
        """Raise unless the state is what `case` should start from."""

    @abstractmethod
    async def snapshot(self, trial: Trial) -> object:
        """The state, taken once before and once after the system runs."""

    def changes(self, before: Json, after: Json) -> Json:
        """What differs between two snapshots, if this kind can say it better than they do."""
        return None

    async def take_over(self, spare: Trial) -> bool:
        """Get ready to take the second snapshot for an instance that was lost with its worker.

        False if the state was lost with it. `spare` has the same case, and a folder of its own.
        """
        return False

    async def close(self, trial: Trial) -> None:  # noqa: B027
        """Called once, after this instance's last trial."""


class FolderEnvironment(Environment):
    """State that lies in the trial's folder, and so outlives a worker.

    Every reset gives the same start, so a spare folder can stand in for a lost first snapshot.
    """

    async def snapshot(self, trial: Trial) -> object:
        return await trial.call(self._snapshot, trial.workdir)

    async def take_over(self, spare: Trial) -> bool:
        await self.reset(spare.case, spare)
        await self.snapshot(spare)
        return True

    @abstractmethod
    def _snapshot(self, workdir: Path) -> object: ...


class EnvironmentKind(Kind, ABC):
    """A factory of `Environment` instances, with the settings that the spec gave."""

    may_share_state: ClassVar[bool]
    """Whether two instances could touch the same state, so that concurrency defaults to 1."""
    handle_type: type | None = None
    """The class of `Environment.handle`, where it is known before any trial."""
    single_instance: bool = False
    """Whether `open` always wraps the same object, so that trials can't run side by side."""

    @classmethod
    def build(cls, value: Any, where: Any, **options: Any) -> EnvironmentKind:
        """Make one from the value of its key in a spec, and the options given beside that."""
        raise NotImplementedError

    def prepare(self, cases: Sequence[Case], where: Any) -> None:
        """Find what each case needs, or raise `BadInput`. `where` is that of `environment`."""

    @property
    def resets(self) -> bool:
        """False if it is known to have no reset, which `reset_required` refuses."""
        return True

    @abstractmethod
    def open(self) -> Environment:
        """A new instance. This runs none of the user's code: that waits for `reset`."""


@dataclass(kw_only=True, eq=False)
class Check(Kind, ABC):
    """One condition that a trial's evidence must meet."""

    runs_user_code: ClassVar[bool] = False
    """If so, it runs in the worker process, where there is one."""
    instant: ClassVar[bool] = True
    """Whether it never waits, and so needs neither a timeout nor the `trial`."""
    sends_evidence: ClassVar[bool] = False
    """Whether the evidence leaves this machine. If so, it sees it only with keys masked."""
    needs_value: ClassVar[bool] = True
    """If not, its name alone is a check, and means `name: true`."""

    name: str
    severity: str = "medium"
    constraint: bool = False
    time_limit: float | None = field(default=None, init=False)
    """Seconds that replace the step timeout, and after which `out_of_time` gives the verdict."""

    @classmethod
    def build(cls, value: Any, where: Any, **fields: Any) -> Check:
        """Make one from the value of its key in a spec, whose `Where` is `where`.

        `fields` holds `severity` and `constraint` and, if they were given, `name`, `of` and its
        options.
        """
        raise NotImplementedError

    @property
    def reads(self) -> frozenset[str]:
        """Which of `output`, `events` and `state` it can't do without.

        After a crash, a constraint is still checked if what it reads was collected.
        """
        return frozenset({"output"})

    @property
    def forbids_in_replies(self) -> bool:
        """Whether any one reply of a conversation can fail it, whatever is said afterwards."""
        return False

    def prepare(self, case: Case) -> None:
        """Raise `BadInput` now, before any trial is paid for, if this can't check `case`."""

    @abstractmethod
    async def measure(self, evidence: Evidence, trial: Trial) -> Verdict:
        """Any exception is a measurement error; `MeasurementError` gives the exact words.

        `evidence` is shared, and must not be changed. Usage that is reported to `trial` is
        counted as the measurement's, apart from the system's.
        """

    def out_of_time(self, evidence: Evidence, trial: Trial) -> Verdict:
        raise NotImplementedError

    async def close(self) -> None:
        """Release connections. The check may be used again afterwards."""


@dataclass(kw_only=True, eq=False)
class Perturbation(Kind, ABC):
    """A controlled change to a case."""

    id: str
    checks: Sequence[Check] | None = None
    """Its own checks. They replace the plain ones, except for constraints, which always hold."""

    def applies_to(self, case: Case) -> bool:
        return True

    @abstractmethod
    async def apply(self, input: Json, trial: Trial) -> object:
        """The input to send, given a fresh copy. It may also set `trial.fault`."""


@dataclass(frozen=True, eq=False)
class Condition:
    """A case, plain or under one perturbation, and the checks that judge it."""

    id: str
    case: Case
    checks: Sequence[Check]
    perturbation: Perturbation | None = None


@dataclass(frozen=True)
class Design:
    """An experiment with every name resolved and every part built."""

    experiment_id: str
    conditions: Sequence[Condition]
    system: System
    environment: EnvironmentKind | None = None
    labels: Mapping[str, Json] = field(default_factory=dict)
    invalid_on: frozenset[str] = frozenset()
    target_trials: int = DEFAULT_TRIALS
    timeout: float = DEFAULT_TIMEOUT
    """Seconds for the system."""
    step_timeout: float = DEFAULT_TIMEOUT
    """Seconds for each of reset, verify, snapshot and a check."""
    concurrency: int | None = None
    max_invalid: float = DEFAULT_MAX_INVALID
    seed: int | None = None
    user: User | None = None
    capture: Capture | None = None
    record: bool = True
    """Whether model calls are kept under recordings/."""
    replay_ignore: Sequence[str] = ()
    """Patterns for the values in a model request that change on each run."""
    spec: JsonObject = field(default_factory=dict)
    """The resolved spec as plain JSON, without secrets."""
    spec_path: str | None = None
    code: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each section of the spec, the hash of each file that it rests on."""
    opened: Mapping[str, bool] = field(default_factory=dict)
    """The text files that importing the system opened, and whether it wrote to each."""
    system_base: Path | None = None
    """The folder of the spec that the system comes from, if that is another one."""
    checkouts: Checkouts | None = None
    """The copies of the project that it and the other variants use, if there are several."""
    checkout: Checkout | None = None
    """The one that holds its system."""
    recipe: tuple[JsonObject, Any] | None = field(default=None, repr=False)
    """The spec's data and its `Where`, from which another machine builds the same design."""
