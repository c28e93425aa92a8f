"""The `user` key: the simulated user of a spec's conversations."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jmespath

from failrate.blocks import Where
from failrate.experiment.capture import Capture
from failrate.experiment.conversation import User
from failrate.jsondata import JsonObject
from failrate.kinds import Block, Code, Key
from failrate.llm.settings import ChatSpec, build_settings, parse_chat
from failrate.net.network import is_loopback, parse_url
from failrate.redaction import redact
from failrate.spec.saving import as_stored

_MOST_TURNS = 1000
_ONLY_FOR_A_SYSTEM = ("system_prompt", "messages", "tools", "max_steps")


class UserSpec(Block):
    """Who plays the customer. Give `model` or `python`."""

    model: ChatSpec | None = Key(
        None, description="A model, with the connection and sampling keys of `chat`."
    )
    python: Code = Key(
        None,
        description="A function `f(case, turns)` that returns the next message, or None to end. "
        "It runs in failrate's own process, perhaps for several trials at once.",
    )
    max_turns: int = Key(
        8,
        ge=1,
        le=_MOST_TURNS,
        description="The most messages that the system is sent, including the first. The checks "
        "then judge the trial as usual.",
    )
    instructions: str | None = Key(None, description="What the model is told in every case.")
    sees: str | None = Key(
        None,
        description="A JMESPath to the part of an output that the user is shown. A model needs it "
        "if the output isn't text.",
    )


def build_user(raw: Any, capture: Capture | None, where: Where) -> tuple[User, JsonObject]:
    """The simulated user, and its block as a run stores it, with what a default would hide."""
    block = {"python": raw} if callable(raw) or (isinstance(raw, str) and ":" in raw) else raw
    if not isinstance(block, Mapping):
        raise where.error(
            "the top-level `user` says who plays the customer, and should be a mapping.",
            "Write `user: {model: {base_url: URL, model: NAME}}` or `user: {python: FILE:NAME}`. "
            "Instructions go under `user` in each case.",
        )
    stored: JsonObject = as_stored(block, settings=True)
    kind = where.one_of(block, ("model", "python"), others=("max_turns", "instructions", "sees"))
    spec = where.parse(UserSpec, {**block, "model": None})
    stored["max_turns"] = spec.max_turns
    try:
        jmespath.compile(spec.sees or "@")
    except ValueError:
        cause = f"`{spec.sees}` is not a JMESPath expression."
        raise where.at("sees").error(cause, "Write one such as reply.text.") from None
    if kind == "python":
        return _python_user(spec, capture, where), stored

    from failrate.llm.client import ChatClient
    from failrate.users.model import PROMPT_VERSION, ModelUser

    place = where.at("model")
    settings = build_settings(parse_chat(block["model"], place), place)
    for key in (key for key in _ONLY_FOR_A_SYSTEM if key in block["model"]):
        remedy = "Remove it. What the model is told goes in `user.instructions`."
        raise place.at(key).error(f"a simulated user takes no `{key}`.", remedy)
    url = parse_url(settings.base_url)
    if capture and capture.port and url.port == capture.port and is_loopback(url.hostname or ""):
        raise place.at("base_url").error(
            "this is the recorder's address, where calls are taken for the system's.",
            "Give the model's real address. The simulated user's calls are recorded all the same.",
        )
    with place:
        client = ChatClient(settings)
    stored["model"]["model"] = redact(settings.model)  # The spec may name only a variable.
    user = ModelUser(
        max_turns=spec.max_turns, sees=spec.sees, client=client, instructions=spec.instructions
    )
    return user, {**stored, "prompt_version": PROMPT_VERSION}


def _python_user(spec: UserSpec, capture: Capture | None, where: Where) -> User:
    from failrate.users.python import PythonUser

    if spec.instructions is not None:
        remedy = "Give each case a `user`, which the function reads as `case.user`."
        raise where.at("instructions").error("only a model reads `instructions`.", remedy)
    code = where.at("python").load(spec.python)
    if not code.accepts(2):
        raise where.at("python").error(
            f"the simulated user `{code.name}` can't be called with a case and its turns.",
            f"Write it as {code.name}(case, turns).",
        )
    own = replace(capture, port=None) if capture else None
    return PythonUser(max_turns=spec.max_turns, sees=spec.sees, code=code, capture=own)
