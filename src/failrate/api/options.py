"""The options of a run: the flags of `failrate run`, and the keywords of `failrate.run`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypedDict

from pydantic import BeforeValidator, Field

from failrate.blocks import Model
from failrate.kinds import Rate
from failrate.spec.model import Concurrency, Seconds, Seed, Texts, Trials
from failrate.spec.overrides import read_value


class RunKeywords(TypedDict, total=False):
    """The keywords of `run` and `arun`, each named for its flag of `failrate run`."""

    set: Mapping[str, Any] | Sequence[str] | None
    label: Mapping[str, Any] | Sequence[str] | None
    case: str | Sequence[str] | None
    tag: str | Sequence[str] | None
    trials: int | None
    trials_for: dict[str, int] | None
    concurrency: int | None
    seed: int | None
    isolation: Literal["process", "none"] | None
    capture: bool
    resume: bool
    baseline: Any
    reuse: bool
    max_failure_rate: float | str | None
    margin: float | str | None
    early_stop: bool
    until_decided: bool
    max_trials: int | None
    max_cost: float | None
    max_tokens: int | None
    max_time: float | None
    max_rate: float | None
    shard: str | None
    dask: str | None


def _shard(value: object) -> tuple[int, int]:
    index, _, count = str(value).partition("/")
    if not (
        index.strip().isdecimal() and count.strip().isdecimal() and 1 <= int(index) <= int(count)
    ):
        raise ValueError(f"`{value}` is not a shard.\nWrite I/N, with I from 1 to N, as in 2/4.")
    return int(index), int(count)


def _pairs(form: str, read: Callable[[str, str], object]) -> BeforeValidator:
    """Let a mapping be given as the command line has it: texts such as NAME=VALUE."""

    def as_mapping(given: object) -> object:
        if not isinstance(given, (str, list, tuple)):
            return given
        pairs = {}
        for text in [given] if isinstance(given, str) else given:
            name, sign, value = str(text).partition("=")
            if not (sign and name.strip()):
                raise ValueError(f"each needs a name and a value.\nWrite {form}.")
            pairs[name.strip()] = read(name.strip(), value)
        return pairs

    return BeforeValidator(as_mapping)


_Settings = Annotated[dict[str, Any], _pairs("PATH=VALUE, as in trial.timeout=30", read_value)]
_Labels = Annotated[dict[str, Any], _pairs("NAME=VALUE, as in prompt=v2", lambda _, text: text)]
_Positive = Annotated[float, Field(gt=0)]


class RunOptions(Model):
    """The options, validated."""

    belongs_elsewhere: ClassVar[dict[str, str]] = {
        "timeout": 'Give it to the experiment, as trial={"timeout": 60}.'
    }

    out: (
        Annotated[
            Path,
            BeforeValidator(
                lambda value: (
                    Path(value).expanduser() if isinstance(value, (str, PathLike)) else value
                )
            ),
        ]
        | None
    ) = None
    set: _Settings | None = None
    label: _Labels | None = None
    case: Texts | None = None
    tag: Texts | None = None
    trials: Trials | None = None
    trials_for: dict[str, Trials] | None = None
    concurrency: Concurrency | None = None
    seed: Seed | None = None
    isolation: Literal["process", "none"] | None = None
    capture: bool = False
    resume: bool = False
    baseline: Any = None
    reuse: bool = False
    max_failure_rate: Rate | None = None
    margin: Rate | None = None
    early_stop: bool = False
    until_decided: bool = False
    max_trials: Trials | None = None
    max_cost: _Positive | None = None
    max_tokens: Annotated[int, Field(gt=0)] | None = None
    max_time: Seconds | None = None
    max_rate: _Positive | None = None
    shard: Annotated[tuple[int, int], BeforeValidator(_shard)] | None = None
    dask: str | None = None
