"""The `python` environment: the user's own class, with reset, verify, snapshot or close."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any, Self

from failrate.errors import BadInput, InvalidTrial
from failrate.experiment.case import Case
from failrate.experiment.parts import Environment, EnvironmentKind
from failrate.experiment.trial import Trial
from failrate.experiment.usercode import UserCode
from failrate.jsondata import digest, to_json
from failrate.kinds import Block, Code, Key, describe
from failrate.records import Stage

if TYPE_CHECKING:
    from failrate.blocks import Where

_METHODS = ("reset", "verify", "snapshot", "close")


class PythonEnvironment(EnvironmentKind):
    kind = "python"
    may_share_state = True

    class Keys(Block):
        python: Code = Key(None, description="A class with reset, verify, snapshot or close.")

    @classmethod
    def build(cls, value: Any, where: Where, **options: Any) -> Self:
        has_methods = any(hasattr(value, name) for name in _METHODS)
        if isinstance(value, (str, type)) or (callable(value) and not has_methods):
            return cls(where.load(value))
        if isinstance(value, (list, dict, int, float)) and not has_methods:
            raise BadInput(f"`{where.name}` can't be {describe(value)}.", "Write file.py:Class.")
        return cls.of_instance(value)

    def __init__(self, code: UserCode) -> None:
        if not code.accepts(0):
            raise BadInput(
                f"the environment `{code.name}` can't be made without arguments.",
                "Give its parameters defaults, or name a function that makes one.",
            )
        self.code = code
        self.handle_type = code.target if isinstance(code.target, type) else None

    def __getstate__(self) -> dict[str, Any]:
        """Without its class, whose module a worker may import under another name."""
        return {key: value for key, value in vars(self).items() if key != "handle_type"}

    @classmethod
    def of_instance(cls, instance: object) -> Self:
        kind = cls(UserCode(_Given(instance)))
        kind.handle_type = type(instance)
        kind.single_instance = True
        return kind

    @property
    def resets(self) -> bool:
        return self.handle_type is None or hasattr(self.handle_type, "reset")

    def open(self) -> Environment:
        return _Instance(self.code)


class _Given:
    def __init__(self, instance: object) -> None:
        self.instance = instance

    def __call__(self) -> object:
        return self.instance


class _Instance(Environment):
    def __init__(self, code: UserCode) -> None:
        self.code = code
        self.takes_case: dict[str, bool] = {}
        self.at_start = False
        self.reset_is_idle = False
        self.first_starts: dict[str, str] = {}
        self.last_end: str | None = None

    async def invoke(self, name: str, trial: Trial, case: Case | None = None) -> Any:
        method = getattr(self.handle, name, None)
        if not callable(method):
            return None
        if name not in self.takes_case:
            self.takes_case[name] = case is not None and UserCode(method).accepts(1)
        if self.takes_case[name]:
            return await trial.call(method, copy.deepcopy(case))
        return await trial.call(method)

    async def reset(self, case: Case, trial: Trial) -> None:
        if self.handle is None:
            self.handle = await trial.call(self.code.target)
        await self.invoke("reset", trial, case)
        self.at_start = True

    async def verify(self, case: Case, trial: Trial) -> None:
        answer = await self.invoke("verify", trial, case)
        if isinstance(answer, tuple):
            raise InvalidTrial(f"verify returned {answer!r}: return a bool or a Verdict, or raise")
        if answer is not None and not answer:
            why = getattr(answer, "reason", None) or f"verify returned {answer!r}"
            raise InvalidTrial(f"the starting state was rejected: {why}")

    async def snapshot(self, trial: Trial) -> object:
        state = await self.invoke("snapshot", trial)
        if hasattr(self.handle, "reset") and not hasattr(self.handle, "verify"):
            self.refuse_leftovers(digest(to_json(state)), trial.case_id)
        return state

    def refuse_leftovers(self, state: str, case_id: str) -> None:
        """Make the trial invalid if the reset did nothing. It stands in for a missing `verify`."""
        at_start, self.at_start = self.at_start, False
        if not at_start:
            self.last_end = state
        elif state == self.last_end and (
            self.reset_is_idle or self.first_starts.get(case_id, state) != state
        ):
            self.reset_is_idle = True
            raise InvalidTrial(
                "the reset left the state as the last trial ended",
                stage=Stage.VERIFY,
            )
        else:
            self.first_starts.setdefault(case_id, state)

    async def close(self, trial: Trial) -> None:
        await self.invoke("close", trial)
