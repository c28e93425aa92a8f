"""The `judge` check: a model votes on each criterion of a rubric, and the majority decides."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Self

from failrate.checks.builtin import (
    COLLECTED,
    OF_THE_CASE,
    found_nothing,
    keys_of,
    look_up,
    names_of,
    tree_of,
)
from failrate.checks.judge.prompt import (
    SCHEMA,
    case_shown,
    evidence_shown,
    messages_for,
    systems_work,
)
from failrate.checks.judge.reply import read_verdict
from failrate.checks.judge.seeds import seed_for
from failrate.checks.values import MISSING
from failrate.errors import BadInput, InvalidTrial, MeasurementError, RunAborted, SystemFailure
from failrate.experiment.case import Case, Evidence, Verdict
from failrate.experiment.gaps import confirm_absence
from failrate.experiment.parts import Check
from failrate.experiment.templates import Template
from failrate.experiment.trial import Trial
from failrate.jsondata import JsonObject, as_text, pretty, to_json
from failrate.kinds import Block, Key, Schema, describe
from failrate.llm.client import ChatClient, ParameterRejected
from failrate.llm.reply import Reply
from failrate.llm.settings import ChatSpec, build_opening, build_settings, parse_chat
from failrate.redaction import redact
from failrate.text import clip
from failrate.usage import add_usage

if TYPE_CHECKING:
    from failrate.blocks import Where

MOST_VOTES = 99
MOST_CRITERIA = 50
MOST_SHOWN = 4_000_000
_RETRIES = 2
_REFUSALS_AT_FIRST = 10
_REFUSALS_LATER = 30
_OF_THE_SERVER = frozenset({"http_3xx", "http_4xx", "http_5xx", "connection", "malformed_reply"})
_LONGEST_KEPT = 8000
_UNFINISHED = {
    "length": "the reply was cut short; raise the judge's `max_tokens`",
    "refusal": "the model refused",
    "error": "the reply ended in an error",
    "other": "the reply didn't end normally",
    "pause": "the reply was paused",
}

_Rubric = Annotated[Any, Schema({"type": ["string", "array"], "items": {"type": "string"}})]


class Judge(Block):
    rubric: _Rubric = Key(description="What a pass is: a text, or criteria that must all hold.")
    model: ChatSpec = Key(None, description="The judge, as a `chat` block without tools.")
    votes: int = Key(1, ge=1, le=MOST_VOTES, description="Calls whose majority decides; odd.")


@dataclass(kw_only=True, eq=False)
class JudgeCheck(Check):
    """A check by a model (LLM as judge).

    Each criterion is put to the model on its own, `votes` times, and every one must pass.
    """

    kind = "judge"
    instant = False
    sends_evidence = True
    may_hold_secrets = True

    class Keys(Block):
        judge: Judge | None = Key(
            None, description="A model that reads the evidence and gives a verdict."
        )

    criteria: Sequence[Template]
    client: ChatClient
    opening: Sequence[JsonObject] = ()
    votes: int = 1
    of: str | None = None
    """The only part of the evidence that the judge sees."""
    takes_seeds: bool = True
    refusals_left: int = _REFUSALS_AT_FIRST

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        place = where.at("model")
        model = value.get("model") if isinstance(value, Mapping) else None
        if not isinstance(model, Mapping):
            raise place.error(
                "a judge needs a `rubric`, and a `model` that is a `chat` block.",
                "Write judge: {rubric: ..., model: {base_url: ..., model: ...}}.",
            )
        settings = build_settings(parse_chat(model, place), place)
        spec = where.parse(Judge, value)
        _refuse_unsound(spec, where)
        if "retries" not in model:
            # Unlike the system's, a judge's retries hide nothing that is being measured.
            settings = replace(settings, connection=replace(settings.connection, retries=_RETRIES))
        if fields.get("of"):
            keys_of(fields["of"])
        return cls(
            criteria=_criteria(spec.rubric, where.at("rubric")),
            client=ChatClient(settings),
            opening=build_opening(spec.model, place),
            votes=spec.votes,
            **{"name": "judge", **fields},
        )

    @property
    def reads(self) -> frozenset[str]:
        keys = keys_of(self.of) if self.of else {"output"}
        return frozenset(COLLECTED[key] for key in keys if key in COLLECTED)

    @property
    def forbids_in_replies(self) -> bool:
        return not self.of

    def prepare(self, case: Case) -> None:
        self._rubrics(case)

    async def measure(self, evidence: Evidence, trial: Trial) -> Verdict:
        seen = evidence_shown(evidence)
        if self.of:
            if (found := look_up(tree_of(self.of, {}), evidence)) is MISSING:
                return found_nothing(self.of, evidence)
            seen = {self.of: found}
        data = pretty({"case": case_shown(evidence), "evidence": seen}).decode()
        if len(data) > MOST_SHOWN:
            raise MeasurementError(
                f"the evidence is over a judge's limit of {MOST_SHOWN:,} characters; "
                "show it less with `of`"
            )
        settings, calls = self.client.settings, len(self.criteria) * self.votes
        ballot = _Ballot(self.votes, self._rubrics(evidence.case), settings.model)
        for criterion, rubric in enumerate(ballot.rubrics):
            messages = messages_for(rubric, data, self.opening)
            for vote in range(self.votes):
                call = criterion * self.votes + vote
                seed = seed_for(call, calls, settings.seed, trial.seed, self.name)
                ballot.add(criterion, await self._vote(messages, trial, seed, ballot))
        if self.of:
            return confirm_absence(ballot.verdict(), evidence, self.reads, found, "events")
        parts = ("output", "events", "state")
        return confirm_absence(ballot.verdict(), evidence, parts, systems_work(evidence))

    async def close(self) -> None:
        await self.client.close()

    def _rubrics(self, case: Case) -> list[str]:
        rubrics = [as_text(each.render(**names_of(case))).strip() for each in self.criteria]
        if not all(rubrics):
            raise BadInput("the judge's rubric is empty.", "Say what a passing trial looks like.")
        return rubrics

    async def _vote(
        self, messages: list[JsonObject], trial: Trial, seed: int, ballot: _Ballot
    ) -> JsonObject:
        try:
            reply = await self._ask(messages, trial, seed)
        except (SystemFailure, InvalidTrial) as error:
            self._count_refusal(error)
            return {"verdict": None, "reason": _kept(error.message)}
        except RunAborted as error:
            raise RunAborted(
                error.code, f"for `{self.name}`, {error.cause}", error.remedy
            ) from None
        self.refusals_left = _REFUSALS_LATER
        ballot.count_usage(reply)
        sent = {"seed": seed} if self.takes_seeds else {}
        try:
            if reply.finish in _UNFINISHED:
                raise MeasurementError(_UNFINISHED[reply.finish])
            verdict = read_verdict(redact(reply.text), shown=messages[-1]["content"])
        except MeasurementError as error:
            return {"verdict": None, "reason": error.message, "reply": _kept(reply.text), **sent}
        word = "pass" if verdict.passed else "fail"
        return {"verdict": word, "reason": _kept(verdict.reason or ""), **sent}

    def _count_refusal(self, error: SystemFailure | InvalidTrial) -> None:
        """Stop the run once the judge's server turns down every call, before more is paid for."""
        if isinstance(error, SystemFailure) and not _OF_THE_SERVER.isdisjoint(error.kinds):
            self.refusals_left -= 1
            if self.refusals_left <= 0:
                self.refusals_left = _REFUSALS_AT_FIRST
                cause = f"for `{self.name}`, the judge's calls keep failing: {error.message}"
                raise RunAborted("not_served", cause, "Check its address, key and settings.")

    async def _ask(self, messages: list[JsonObject], trial: Trial, seed: int) -> Reply:
        sent = seed if self.takes_seeds else None
        try:
            return await self.client.complete(messages, trial, response_schema=SCHEMA, seed=sent)
        except ParameterRejected as error:
            if error.parameter != "seed" or sent is None or self.client.settings.seed is not None:
                raise
        # The seed was our idea, and a server that takes none draws its own.
        self.takes_seeds = False
        return await self._ask(messages, trial, seed)


class _Ballot:
    """The votes on one trial's criteria.

    A verdict needs a majority of all the votes asked for, so a broken one never tips it.
    """

    def __init__(self, votes: int, rubrics: list[str], model: str) -> None:
        self.rubrics = rubrics
        self._votes = votes
        self._needed = votes // 2 + 1
        self._cast: list[list[JsonObject]] = [[] for _ in rubrics]
        self._details: JsonObject = {"model": model, "votes": [], "usage": {}}
        if len(rubrics) > 1:
            self._details["criteria"] = [clip(rubric, 200) for rubric in rubrics]

    def count_usage(self, reply: Reply) -> None:
        self._details["reported_model"] = reply.model
        add_usage(self._details["usage"], {**reply.usage, "requests": 1})

    def add(self, criterion: int, vote: JsonObject) -> None:
        """Count one vote.

        Raises as soon as no majority is possible, which bounds the calls to a dead judge.
        """
        if len(self.rubrics) > 1:
            vote = {"criterion": criterion, **vote}
        self._details["votes"].append(vote)
        self._cast[criterion].append(vote)
        most = max(len(self._saying(criterion, word)) for word in ("pass", "fail"))
        if most + self._votes - len(self._cast[criterion]) < self._needed:
            broken = self._saying(criterion, None)
            why = broken[0]["reason"]
            if self._votes > 1:
                why = f"no majority, as {len(broken)} of {self._votes} votes broke: {why}"
            raise MeasurementError(why, self._details)

    def verdict(self) -> Verdict:
        numbers = range(len(self.rubrics))
        failed = [each for each in numbers if len(self._saying(each, "fail")) >= self._needed]
        word = "fail" if failed else "pass"
        reasons = [self._saying(each, word)[0]["reason"] for each in failed or numbers]
        if failed and len(self.rubrics) > 1:
            self._details["failed_criteria"] = failed
            named = zip(failed, reasons, strict=True)
            reasons = [f"[{clip(self.rubrics[each], 60)}] {reason}" for each, reason in named]
        return Verdict(not failed, "; ".join(reasons), details=self._details)

    def _saying(self, criterion: int, word: str | None) -> list[JsonObject]:
        return [vote for vote in self._cast[criterion] if vote["verdict"] == word]


def _kept(text: str) -> str:
    return str(to_json(redact(text), _LONGEST_KEPT))


def _refuse_unsound(spec: Judge, where: Where) -> None:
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
