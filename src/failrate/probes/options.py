"""The options of `failrate probe` and of the probe functions, validated."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from failrate.blocks import Model, Where
from failrate.errors import BadInput
from failrate.experiment.defaults import DEFAULT_TIMEOUT
from failrate.kinds import as_value_error
from failrate.probes.haystack import LONGEST
from failrate.probes.model import ProbedModel
from failrate.probes.quantization import parse_params
from failrate.spec.model import Concurrency, Seconds, Seed

_MOST_REPEATS = 1000
_HERE = Where(Path(), keys=("probe",))
_AS_BILLIONS = BeforeValidator(lambda value: as_value_error(parse_params, value))


def _tokens(value: object) -> object:
    """Windows are usually quoted as 32k or 1M, which stand for powers of two."""
    text = str(value).strip().lower().replace(",", "").replace("_", "")
    unit = {"k": 2**10, "m": 2**20}.get(text[-1:])
    digits = text[:-1] if unit else text
    return int(digits) * (unit or 1) if digits.isdecimal() and len(digits) < 20 else value


class ModelOptions(Model):
    """How to reach a model."""

    base_url: str | None = None
    protocol: str | None = None
    api_key_env: str | None = None
    max_tokens: int | None = Field(None, ge=1, lt=2**31)
    max_rate: float | None = Field(None, gt=0)
    timeout: Seconds = DEFAULT_TIMEOUT
    seed: Seed | None = None

    @classmethod
    def read(cls, given: Mapping[str, object]) -> Self:
        return _HERE.parse(cls, {name: value for name, value in given.items() if value is not None})

    def connect(self, model: object) -> ProbedModel:
        """`model` is a function, or the name of a model at `base_url`."""
        address = self.model_dump(
            include={"base_url", "protocol", "api_key_env"}, exclude_none=True
        )
        if callable(model):
            from failrate.probes.function import FunctionModel

            for name in address:
                raise BadInput(
                    f"`{name}` is for a server, and the model is a function.", "Drop it."
                )
            return FunctionModel(model, self.max_tokens)
        if not (isinstance(model, str) and model.strip() and self.base_url):
            raise BadInput(
                "there is no model to probe.",
                "Give a model's name and its server's base URL or, from Python, a function.",
            )
        from failrate.llm.settings import build_settings, parse_chat
        from failrate.probes.endpoint import EndpointModel

        block = parse_chat({**address, "model": model}, _HERE)
        return EndpointModel(build_settings(block, _HERE), self.max_tokens)


class ProbeOptions(ModelOptions):
    repeats: int = Field(3, ge=1, le=_MOST_REPEATS)
    context: Annotated[int, Field(ge=0, le=LONGEST), BeforeValidator(_tokens)] | None = None
    quant: str | None = None
    params: Annotated[float, _AS_BILLIONS] | None = None
    concurrency: Concurrency | None = None
    out: Any = None
    resume: bool = False
