"""The `command` system: a program that reads the input on standard input and prints the output."""

from __future__ import annotations

import contextlib
import errno
import os
from typing import TYPE_CHECKING, Any, Self

from failrate.errors import BadInput, InvalidTrial, RunAborted, SystemFailure
from failrate.events import is_model_call
from failrate.experiment.case import Case
from failrate.experiment.event_files import read_events
from failrate.experiment.parts import EnvironmentKind, System
from failrate.experiment.trial import Trial
from failrate.jsondata import Json, JsonObject, as_text, objects
from failrate.kinds import Block, Key
from failrate.programs.command_line import CommandSpec, build_program
from failrate.programs.running import Finished, Program
from failrate.redaction import redact

if TYPE_CHECKING:
    from failrate.blocks import Where

_USAGE_NAMES = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens"}


class CommandSystem(System):
    kind = "command"

    class Keys(Block):
        command: CommandSpec = Key(
            None,
            description="A program and its arguments, as a list or as one string to split. An "
            "argument may use the templates `input`, `case`, `trial.seed`, "
            "`trial.repeat`, `trial.workdir` and `env`, except in the code after `sh "
            "-c` or `python -c`.",
        )

    @classmethod
    def build(cls, value: Any, where: Where, environment: EnvironmentKind | None) -> Self:
        return cls(build_program(value, where, pin_data=True))

    def __init__(self, program: Program) -> None:
        self.program = program

    def prepare(self, case: Case) -> None:
        try:
            self.program.prepare(case)
        except BadInput as error:
            cause = f"the command can't be run for the case `{case.id}`: {error.cause}"
            raise BadInput(cause, error.remedy) from None

    async def run(self, input: Json, trial: Trial, env: object) -> object:
        # Beside the trial's folder, not in it, where it would count as a change.
        events = f"{trial.workdir}.events.jsonl"
        names, variables = {"input": input}, {"FAILRATE_EVENTS": events}
        if trial.redirect is not None:
            variables.update(trial.redirect.variables)
        if isinstance(env, os.PathLike):
            names["env"] = variables["FAILRATE_ENV"] = os.fspath(env)
        try:
            finished = await self._start(input, trial, names, variables)
        finally:
            _log_events(events, trial)
        if finished.code:
            raise SystemFailure(
                "exit" if finished.code > 0 else "crash",
                f"the command {finished.describe()}",
                detail=redact(finished.output)[-4000:] or None,
                also=["exit", "nonzero_exit", f"exit_{finished.code}"],
            )
        return finished.output

    async def _start(
        self, input: Json, trial: Trial, names: JsonObject, variables: dict[str, str]
    ) -> Finished:
        stdin = "" if input is None else as_text(input)
        try:
            return await self.program.run(
                trial, stdin, names=names, variables=variables, owner="system"
            )
        except (BadInput, ValueError) as error:
            raise InvalidTrial(f"the command's arguments can't be filled: {error}") from None
        except OSError as error:
            cause = f"the command `{self.program.shown}` couldn't start: {error.strerror}."
            if error.errno == errno.E2BIG:
                raise InvalidTrial(f"{cause} Send the input on standard input.") from None
            remedy = "Check that the program runs by hand. A script needs a first line with #!."
            raise RunAborted("command", cause, remedy) from None

    def controlled(self) -> JsonObject:
        return {"command": self.program.shown}

    def latent(self) -> list[str]:
        return [
            "whatever the command calls and doesn't report: models, their versions, services",
            "the environment variables that it inherits, and files outside the trial's folder",
        ]


def _log_events(path: str, trial: Trial) -> None:
    """Log each line that the command appended to its events file, and count its usage."""
    spent, in_calls = [], []
    for event in read_events(path, trial):
        trial.log(event)
        if isinstance(event, dict) and event.get("type") in ("usage", None):
            spent.append(event.get("usage", event if "type" in event else None))
        elif is_model_call(event):
            in_calls.append(event.get("usage"))
    with contextlib.suppress(OSError):
        os.unlink(path)
    # A total beside the calls that it sums must not count twice.
    for usage in objects(spent) or objects(in_calls):
        amounts = {_USAGE_NAMES.get(name, name): amount for name, amount in usage.items()}
        trial.note("usage", {name: n for name, n in amounts.items() if _is_spent(name, n)})


def _is_spent(name: str, amount: Json) -> bool:
    is_amount = type(amount) in (int, float) and amount >= 0
    return is_amount and name not in ("turn", "event_id", "id", "time", "timestamp", "total_tokens")
