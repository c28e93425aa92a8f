"""The `model_fault` perturbation: a request to the model is refused, dropped or answered badly."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

from failrate.experiment.model_fault import ModelFault
from failrate.experiment.trial import Trial
from failrate.jsondata import Json
from failrate.kinds import Block, Key
from failrate.perturbations.base import Scoped

if TYPE_CHECKING:
    from failrate.blocks import Where


class ModelFaultSpec(Block):
    kind: Literal["rate_limit", "error", "timeout", "disconnect", "truncated", "empty"] = Key(
        "rate_limit",
        description="The application gets HTTP 429, HTTP 500, silence and then HTTP 504, a "
        "dropped connection (halfway through a stream), a reply cut in half as by a "
        "token limit, or a reply with nothing in it. The model is asked only for the "
        "last two, and for a stream that is dropped.",
    )
    call: int = Key(1, ge=1, description="The first request that fails, counted from 1.")
    times: int = Key(1, ge=1, description="How many requests in a row fail, retries included.")
    seconds: float | None = Key(
        None,
        ge=0,
        le=3600,
        description="How long a rate limit asks to wait (1 by default), or a timeout lasts (30 "
        "under capture, 0 for `chat`).",
    )


@dataclass(kw_only=True, eq=False)
class FaultyModel(Scoped):
    """Sets the trial's model fault, which fires only if the system goes on to make that request."""

    kind = "model_fault"
    Options = ModelFaultSpec

    class Keys(Block):
        model_fault: bool | str | ModelFaultSpec | None = Key(
            None, description="Breaks requests to the model."
        )

    fault: ModelFault

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        if "seconds" in value and value["kind"] not in ("rate_limit", "timeout"):
            cause = f"`seconds` means nothing for the kind `{value['kind']}`."
            raise where.at("seconds").error(cause, "Remove it.")
        return cls(fault=ModelFault(**value), **fields)

    def require_reach(self, is_chat: bool, captured: bool, where: Where) -> None:
        if not captured and not is_chat:
            raise where.error(
                f"`{self.id}` can't reach the model calls that this system makes.",
                "Add `capture: true` to the spec.",
            )

    async def apply(self, input: Json, trial: Trial) -> object:
        trial.fault = self.fault
        return input
