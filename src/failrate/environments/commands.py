"""The `commands` environment: the user's own commands reset, verify and snapshot the state."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from failrate.errors import BadInput, InvalidTrial
from failrate.experiment.case import Case
from failrate.experiment.changes import bounded, differences
from failrate.experiment.parts import Environment, EnvironmentKind
from failrate.experiment.trial import Trial
from failrate.jsondata import Json, as_text, load_json, to_json
from failrate.kinds import Block, Key
from failrate.programs.command_line import CommandSpec, build_program
from failrate.programs.running import MAX_OUTPUT, Program
from failrate.redaction import redact

if TYPE_CHECKING:
    from failrate.blocks import Where


class CommandsSpec(Block):
    """Each runs in the trial's folder, and gets the case as JSON on its standard input."""

    reset: CommandSpec = Key(None, description="Puts the state back to the start.")
    verify: CommandSpec = Key(
        None, description="Exits non-zero, or prints `false` or `f`, if the start is wrong."
    )
    snapshot: CommandSpec = Key(
        None, description="Prints the state, which is read as JSON if it parses."
    )


@dataclass(frozen=True)
class CommandsEnvironment(EnvironmentKind):
    kind = "commands"
    may_share_state = True

    class Keys(Block):
        commands: CommandsSpec | None = Key(
            None, description="Your own commands to reset, verify and snapshot the state."
        )

    programs: Mapping[str, Program]
    """Any of `reset`, `verify` and `snapshot`."""

    @classmethod
    def build(cls, value: Any, where: Where, **options: Any) -> Self:
        where.parse(CommandsSpec, value)
        if not value:
            raise BadInput("`commands` is empty.", "Give any of `reset`, `verify` and `snapshot`.")
        return cls(
            {
                step: build_program(words, where.at(step), pin_data=False)
                for step, words in value.items()
            }
        )

    @property
    def resets(self) -> bool:
        return "reset" in self.programs

    def open(self) -> Environment:
        return _Commands(self.programs)


class _Commands(Environment):
    def __init__(self, programs: Mapping[str, Program]) -> None:
        self.programs = programs

    async def run(self, step: str, trial: Trial) -> str | None:
        """Run one step's command, with the case as JSON on its standard input."""
        if step not in self.programs:
            return None
        case = as_text(to_json(trial.case.to_dict())) + "\n"
        try:
            finished = await self.programs[step].run(trial, case, may_leave_processes=True)
        except (OSError, ValueError, BadInput) as error:
            raise InvalidTrial(f"the {step} command couldn't start: {error}") from None
        if finished.code:
            cause = f"the {step} command {finished.describe()}"
            raise InvalidTrial(cause, detail=redact(finished.errors)[-4000:] or None)
        if finished.cut and step == "snapshot":
            raise InvalidTrial(
                f"the snapshot is over the limit of {MAX_OUTPUT:,} bytes: "
                "print only the state that the checks need"
            )
        return finished.output

    async def reset(self, case: Case, trial: Trial) -> None:
        self.handle = trial.workdir
        await self.run("reset", trial)

    async def verify(self, case: Case, trial: Trial) -> None:
        # `psql` and `jq` exit with 0 whatever the answer to the question.
        answer = (await self.run("verify", trial) or "").strip()
        if answer.lower() in ("false", "f"):
            raise InvalidTrial(f"the starting state was rejected: verify printed {answer}")

    async def snapshot(self, trial: Trial) -> object:
        printed = await self.run("snapshot", trial)
        try:
            return None if printed is None else load_json(printed)
        except ValueError:
            return printed

    async def take_over(self, spare: Trial) -> bool:
        return True

    def changes(self, before: Json, after: Json) -> Json:
        return bounded(differences(before, after)) if "snapshot" in self.programs else None
