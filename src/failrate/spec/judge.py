"""The `judge` check of a spec."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from failrate.blocks import Model, Where, describe
from failrate.checks.builtin import OF_THE_CASE, keys_of
from failrate.experiment.parts import Check
from failrate.experiment.templates import Template
from failrate.spec.chat import ChatSpec, build_opening, build_settings

MOST_VOTES = 99
MOST_CRITERIA = 50

_RETRIES = 2

_Rubric = Annotated[Any, WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}})]


class JudgeSpec(Model):
    """A model that reads the evidence and gives a verdict."""

    rubric: _Rubric = Field(description="What a pass is: a text, or criteria that must all hold.")
    model: ChatSpec = Field(description="The judge, as a `chat` block without tools.")
    votes: int = Field(1, ge=1, le=MOST_VOTES, description="Calls whose majority decides; odd.")


def build_judge(value: object, where: Where, **common: Any) -> Check:
    from failrate.checks.judge.check import Judge
    from failrate.llm.client import ChatClient

    place = where.at("model")
    model = value.get("model") if isinstance(value, Mapping) else None
    if not isinstance(model, Mapping):
        raise place.error(
            "a judge needs a `rubric`, and a `model` that is a `chat` block.",
            "Write judge: {rubric: ..., model: {base_url: ..., model: ...}}.",
        )
    settings = build_settings(model, place)
    spec = where.parse(JudgeSpec, value)
    _refuse_unsound(spec, where)
    if "retries" not in model:
        # Unlike the system's, a judge's retries hide nothing that is being measured.
        settings = replace(settings, connection=replace(settings.connection, retries=_RETRIES))
    if common.get("of"):
        keys_of(common["of"])
    return Judge(
        criteria=_criteria(spec.rubric, where.at("rubric")),
        client=ChatClient(settings),
        opening=build_opening(model, place),
        votes=spec.votes,
        **{"name": "judge", **common},
    )


def _refuse_unsound(spec: JudgeSpec, where: Where) -> None:
    if spec.votes % 2 == 0:
        raise where.at("votes").error(
            f"{spec.votes} votes could tie.", f"Use an odd number, such as {spec.votes + 1}."
        )
    if spec.model.tools:
        raise where.at("model", "tools").error(
            "a judge can't call tools: it reads only the stored evidence.", "Remove `tools`."
        )
    if "seed" in spec.model.extra:
        raise where.at("model", "extra", "seed").error(
            "a seed under `extra` would be the same for every vote.", "Put it beside `extra`."
        )


def _criteria(rubric: object, where: Where) -> list[Template]:
    if not isinstance(rubric, (list, tuple)):
        return [_criterion(rubric, where)]
    if not 0 < len(rubric) <= MOST_CRITERIA:
        cause = f"a rubric has from 1 to {MOST_CRITERIA} criteria, not {len(rubric)}."
        raise where.error(cause, "List what a passing trial must meet.")
    return [_criterion(item, where.at(index)) for index, item in enumerate(rubric)]


def _criterion(text: object, where: Where) -> Template:
    if isinstance(text, Mapping) and len(text) == 1:
        # YAML reads `- Tone: polite` as a mapping.
        [(name, words)] = text.items()
        text = f"{name}: {words}" if isinstance(words, str) else text
    if not isinstance(text, str) or not text.strip():
        raise where.error(
            f"`{where.name}` can't be {describe(text or None)}.",
            "Give a text that says what a pass is, or a list of such texts.",
        )
    with where:
        template = Template(text)
    if others := sorted(template.names - OF_THE_CASE):
        raise where.error(
            f"a rubric can use only the case's fields, not `{others[0]}`.",
            "The judge is given the evidence anyway, as data that can't instruct it.",
        )
    return template
