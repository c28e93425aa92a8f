"""The `python` system: a plain function of the input, and of any environment."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from failrate.errors import BadInput
from failrate.experiment.parts import EnvironmentKind, System
from failrate.experiment.tool_search import reaches_a_tool
from failrate.experiment.trial import Trial
from failrate.experiment.usercode import UserCode
from failrate.jsondata import Json, JsonObject
from failrate.kinds import Block, Code, Key

if TYPE_CHECKING:
    from failrate.blocks import Where


class PythonSystem(System):
    kind = "python"

    class Keys(Block):
        python: Code = Key(None, description="A function of the input, and of any environment.")

    @classmethod
    def build(cls, value: Any, where: Where, environment: EnvironmentKind | None) -> Self:
        system = cls(where.load(value), environment is not None)
        given = environment if system.wants_env else None
        system.logs_tool_calls = reaches_a_tool(system.code.target, given)
        return system

    def __init__(self, code: UserCode, has_environment: bool) -> None:
        self.code = code
        self.wants_env = _wants_env(code, has_environment)
        self.runs_on_loop = code.is_async

    async def run(self, input: Json, trial: Trial, env: object) -> object:
        output = await trial.call(self.code.target, *((input, env) if self.wants_env else (input,)))
        if inspect.isgenerator(output):
            return await trial.call(_joined, output)
        if inspect.isasyncgen(output):
            return await trial.call(_joined_async, output)
        return output

    def controlled(self) -> JsonObject:
        return {"function": self.code.reference or self.code.name}

    def latent(self) -> list[str]:
        return [
            "whatever the function calls and doesn't report: models, their versions, services",
            "randomness that isn't drawn from the trial's seed",
        ]


def _joined(stream: Iterable[Any]) -> object:
    """A streamed reply as one value: one text if its pieces are all text, and else a list."""
    pieces = list(stream)
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces


async def _joined_async(stream: Any) -> object:
    return _joined([piece async for piece in stream])


def _wants_env(code: UserCode, has_environment: bool) -> bool:
    alone = code.accepts(1)
    if code.accepts(2) and has_environment:
        # An optional second parameter gets the environment only if it is named for it.
        return not alone or code.parameters[1:2] in (["env"], ["environment"])
    if alone:
        return False
    if code.accepts(2):
        raise BadInput(
            f"the system `{code.name}` takes two arguments, but there is no environment.",
            f"Add an `environment:`, or write it as {code.name}(input).",
        )
    raise BadInput(
        f"the system `{code.name}` can't be called with a case's input.",
        f"Write it as {code.name}(input) or {code.name}(input, env).",
    )
