"""A model that is the user's own function."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from failrate.errors import BadInput, FailrateError, InvalidTrial, RunAborted, SystemFailure
from failrate.experiment.trial import Trial
from failrate.experiment.usercode import UserCode, describe_error
from failrate.jsondata import Json, JsonObject, as_text, copy_json, to_json
from failrate.llm.diagnosis import TOO_LONG
from failrate.llm.protocols import openai
from failrate.llm.reply import Reply
from failrate.probes.model import ProbedModel
from failrate.probes.server import ServerFacts
from failrate.records import Stage
from failrate.runner.host import as_system_failure
from failrate.spec.code_hashes import hash_sources
from failrate.text import clip

_KEYWORDS = ("tools", "temperature", "seed", "max_tokens")


class FunctionModel(ProbedModel):
    """Called as `function(messages, tools)`, with those other keywords that it takes."""

    kind = "python"

    def __init__(self, function: Callable[..., Any], max_tokens: int | None) -> None:
        super().__init__(max_tokens)
        self._code = UserCode(function)
        self.name = self._code.name
        self._positional, self._keywords = _calling_convention(function, self.name)
        for name in {"temperature", "seed"} - set(self._keywords):
            self.unpinned[name] = "the function doesn't take it"

    async def complete(self, request: JsonObject, seed: int, trial: Trial) -> Reply:
        given = {**copy_json(request), "temperature": 0, "seed": seed}
        try:
            returned = await trial.call(
                self._code.target,
                *(given[name] for name in self._positional),
                **{name: given[name] for name in self._keywords},
            )
        except FailrateError:
            raise
        except (Exception, SystemExit) as error:
            raise _blame(error) from None
        reply = _read(to_json(returned))
        trial.usage(**reply.usage)
        return reply

    async def ask_server(self) -> ServerFacts:
        return ServerFacts(drops_tools="tools" not in (*self._positional, *self._keywords))

    def describe(self) -> JsonObject:
        hashes = hash_sources([("system", self._code)], self._code.base)["system"]
        limit = {"max_tokens": self.max_tokens} if self.max_tokens else {}
        return {"function": self.name, "code": hashes, **limit}


def _calling_convention(function: Callable[..., Any], name: str) -> tuple[list[str], list[str]]:
    """What to pass by position, and what by keyword."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return ["messages", "tools"], []
    keywords = [key for key in _KEYWORDS if _takes(signature.bind_partial, ["messages"], [key])]
    others = [key for key in keywords if key != "tools"]
    for convention in (
        *([(["messages"], keywords)] if "tools" in keywords else []),
        (["messages", "tools"], others),
        (["messages"], others),
    ):
        if _takes(signature.bind, *convention):
            return convention
    raise BadInput(
        f"`{name}` can't be called with a probe.",
        "Define it as f(messages, tools). It may also take temperature, seed and max_tokens.",
    )


def _takes(bind: Callable[..., object], positional: list[str], keywords: list[str]) -> bool:
    try:
        bind(*positional, **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def _blame(error: BaseException) -> FailrateError:
    """Providers' SDKs put the HTTP status on their exceptions, which says whose fault it was."""
    status, said = getattr(error, "status_code", None), describe_error(error)
    if status in (401, 402, 403):
        return RunAborted("auth", f"the model function was turned away ({said}).", "Check the key.")
    if status == 429:
        return InvalidTrial(f"rate limited ({said})", stage=Stage.RATE_LIMIT)
    return (
        SystemFailure("context_overflow", said)
        if TOO_LONG.search(said)
        else (as_system_failure(error))
    )


def _read(returned: Json) -> Reply:
    """Take text, an assistant's message or a whole completion, in Chat Completions shape."""
    body = {"content": returned} if returned is None or isinstance(returned, str) else returned
    try:
        if "choices" not in body:
            if not body.keys() & {"content", "tool_calls"}:
                raise KeyError("content")
            body = {"choices": [{"message": body}], "usage": body.get("usage")}
        return openai.read(body, {})
    except (LookupError, TypeError, AttributeError):
        message = "the function returned neither text nor a Chat Completions message"
        raise SystemFailure(
            "malformed_reply", message, detail=clip(as_text(returned), 500)
        ) from None
