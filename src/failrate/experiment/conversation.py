"""One turn of a conversation as a system receives it, and the base class of simulated users."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from failrate.experiment.trial import Trial
from failrate.jsondata import Json, JsonObject


@dataclass(frozen=True)
class Turn:
    """A message for the system to answer."""

    message: Json
    earlier: Sequence[JsonObject] = ()
    """The `input` and `output` of each turn before it."""

    @property
    def history(self) -> list[JsonObject]:
        """The earlier turns as chat messages, each with a `role` and a `content`."""
        return [
            {"role": role, "content": content}
            for turn in self.earlier
            for role, content in (
                ("user", content_of(turn["input"])),
                ("assistant", turn["output"]),
            )
        ]


def content_of(said: Json) -> Json:
    """What the user said in a turn, which may be written as a whole chat message."""
    is_message = isinstance(said, dict) and said.keys() == {"role", "content"}
    return said["content"] if is_message and said["role"] == "user" else said


@dataclass(frozen=True)
class Said:
    """A simulated user's next move: a message, the end of the conversation, or both."""

    message: Json = None
    ends: bool = False


@dataclass(kw_only=True, eq=False)
class User(ABC):
    """A simulated user. It runs in the run's own process, and serves all trials concurrently."""

    max_turns: int
    sees: str | None = None
    """A JMESPath to the part of the system's output that a customer is shown."""

    @property
    def model(self) -> str | None:
        """The name of the model that plays it, where the spec says."""
        return None

    @abstractmethod
    async def speak(self, turns: list[JsonObject], trial: Trial) -> Said:
        """Its move after `turns`. `trial` is its own, so nothing logged there is the system's.

        `RunAborted` stops the run, and any other exception makes the trial invalid.
        """

    async def close(self) -> None:  # noqa: B027
        """Release connections. It may be used again afterwards."""
