"""The `python` system: a plain function of the input, and of any environment."""

from __future__ import annotations

import dataclasses
import enum
import inspect
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any, Self

from failrate.errors import BadInput
from failrate.experiment import tools
from failrate.experiment.conversation import Turn
from failrate.experiment.event_files import follow_children
from failrate.experiment.parts import EnvironmentKind, System
from failrate.experiment.tool_search import reaches_a_tool
from failrate.experiment.trial import Trial
from failrate.experiment.usercode import UserCode
from failrate.jsondata import MAX_SIZE, TRUNCATED, Json, JsonObject, to_json_with_reprs
from failrate.kinds import Block, Code, Key

if TYPE_CHECKING:
    from failrate.blocks import Where

_ONLY_A_REPR = "the output holds an object of which only the repr was kept. Return text or data"


class PythonSystem(System):
    kind = "python"

    class Keys(Block):
        python: Code = Key(
            None,
            description="A function of the input and any environment, as `file.py:name` or "
            "`package.module:name`.",
        )

    @classmethod
    def build(cls, value: Any, where: Where, environment: EnvironmentKind | None) -> Self:
        return cls(where.load(value), environment)

    @classmethod
    def build_for_turns(cls, value: Any, where: Where, environment: EnvironmentKind | None) -> Self:
        return cls(where.load(value), environment, converses=True)

    def __init__(
        self, code: UserCode, environment: EnvironmentKind | None, converses: bool = False
    ) -> None:
        self.code = code
        self.converses = converses
        if converses:
            self._named = _named_in_a_turn(code, environment is not None)
            self.wants_env = "env" in self._named.values()
        else:
            self.wants_env = _wants_env(code, environment is not None)
        self.runs_on_loop = code.is_async
        self.logs_tool_calls = reaches_a_tool(code.target, environment if self.wants_env else None)

    async def run(self, input: Json, trial: Trial, env: object) -> object:
        return await self._call(trial, *((input, env) if self.wants_env else (input,)))

    async def take_turn(self, turn: Turn, trial: Trial, env: object) -> object:
        known = {"history": turn.history, "env": env, "session": trial.session}
        named = {name: known[what] for name, what in self._named.items()}
        return await self._call(trial, turn.message, **named)

    async def _call(self, trial: Trial, /, *arguments: object, **named: object) -> object:
        if tools.DEFINED:
            follow_children(trial)
        output = await trial.call(self.code.target, *arguments, **named)
        if type(output) is str:
            return output
        if _is_stream(output):
            output = await trial.call(_joined, output)
        elif isinstance(output, AsyncIterable):
            output = await trial.call(_joined_async, output)
        output, reprs = to_json_with_reprs(output)
        for text in reprs:
            trial.report_gap("output", _ONLY_A_REPR, text[:100])
        return output

    def controlled(self) -> JsonObject:
        return {"function": self.code.reference or self.code.name}

    def latent(self) -> list[str]:
        return [
            "whatever the function calls and doesn't report: models, their versions, services",
            "randomness that isn't drawn from the trial's seed",
        ]


def _is_stream(output: Any) -> bool:
    """Whether it must be read piece by piece, since it can't be stored in any other way."""
    if isinstance(output, Iterator):
        return True
    return (
        isinstance(output, Iterable)
        and not isinstance(output, (Mapping, Sequence, Set, enum.Enum))
        and not dataclasses.is_dataclass(output)
        and not any(hasattr(type(output), name) for name in ("model_dump", "tolist", "to_dict"))
    )


class _Pieces(list[Any]):
    """A streamed reply, as far as an output may go."""

    room = MAX_SIZE

    def add(self, piece: Any) -> bool:
        """Keep a piece, and say whether there is room for more."""
        self.append(piece)
        self.room -= max(len(piece), 8) if isinstance(piece, (str, bytes)) else 16
        return self.room > 0

    def joined(self) -> object:
        """One text if the pieces are all text, and else a list."""
        mark = [f"{TRUNCATED}: the rest of the stream]"] * (self.room <= 0)
        if self and all(isinstance(piece, bytes) for piece in self):
            return b"".join(self) + "".join(mark).encode()
        pieces = [*self, *mark]
        return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces


def _joined(stream: Iterable[Any]) -> object:
    pieces = _Pieces()
    for piece in stream:
        if not pieces.add(piece):
            break
    return pieces.joined()


async def _joined_async(stream: AsyncIterable[Any]) -> object:
    pieces = _Pieces()
    async for piece in stream:
        if not pieces.add(piece):
            break
    return pieces.joined()


def _named_in_a_turn(code: UserCode, has_environment: bool) -> dict[str, str]:
    """The parameters after the message that a conversation fills, and what goes in each."""
    known = {"history": "history", "session": "session"}
    if has_environment:
        known.update(env="env", environment="env")
    named = {name: known[name] for name in code.parameters[1:] if name in known}
    try:
        inspect.signature(code.target).bind(None, **named)
    except TypeError as error:
        raise BadInput(
            f"the system `{code.name}` can't be called with one turn's message: {error}.",
            f"Write it as {code.name}(message). It may also name `history`, `session` and, with "
            "an `environment:`, `env`.",
        ) from None
    except ValueError:  # A built-in may have no signature.
        pass
    return named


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
