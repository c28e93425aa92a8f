"""The `python` perturbation: the user's own function changes the input."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from failrate.errors import BadInput
from failrate.experiment.trial import Trial
from failrate.experiment.usercode import UserCode
from failrate.jsondata import Json
from failrate.kinds import Block, Code, Key
from failrate.perturbations.base import Scoped

if TYPE_CHECKING:
    from failrate.blocks import Where

_NAMED = ("rng", "seed", "case")


@dataclass(kw_only=True, eq=False)
class PythonPerturbation(Scoped):
    """Calls `f(input)` or `f(input, rng)`; parameters named `seed` and `case` are filled too."""

    kind = "python"

    class Keys(Block):
        python: Code = Key(
            None,
            description="A function `f(input)` or `f(input, rng)` that returns the changed input. "
            "`rng` is a seeded `random.Random`, and parameters named `case` and "
            "`seed` are filled too. If it raises, the trial is invalid.",
        )

    code: UserCode

    @classmethod
    def long_form(cls, value: Any, where: Where) -> Any:
        if value is None or value is True:
            raise where.error("`python` names no function.", "Write it as file.py:name.")
        return value

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        return cls(code=where.load(value), **fields)

    def __post_init__(self) -> None:
        self._extras  # noqa: B018 - so that a wrong signature is refused before any trial

    @cached_property
    def _extras(self) -> dict[str, str]:
        """What to pass for each parameter after the input."""
        try:
            signature = inspect.signature(self.code.target)
        except (TypeError, ValueError):
            return {}
        extras = {}
        for index, parameter in enumerate(list(signature.parameters.values())[1:]):
            plain = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if plain and parameter.name in _NAMED:
                extras[parameter.name] = parameter.name
            elif plain and index == 0 and parameter.default is parameter.empty:
                extras[parameter.name] = "rng"
        try:
            signature.bind(None, **extras)
        except TypeError:
            raise BadInput(
                f"the perturbation {self.code.name}{signature} can't be called with an input.",
                "Write it as f(input) or f(input, rng), and return the input to send.",
            ) from None
        return extras

    async def apply(self, input: Json, trial: Trial) -> object:
        given = {"rng": self.random(trial), "seed": trial.seed, "case": trial.case}
        extras = {name: given[what] for name, what in self._extras.items()}
        changed = await trial.call(self.code.target, input, **extras)
        return input if changed is None else changed  # It may have changed its copy in place.
