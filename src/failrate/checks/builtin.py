"""`BuiltIn`, the base class of checks that compare part of the evidence with a wanted value."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from failrate.checks.values import MISSING, shown
from failrate.errors import BadInput, MeasurementError
from failrate.experiment.case import Case, Evidence, Verdict
from failrate.experiment.gaps import EvidenceGap, Silence, confirm_absence
from failrate.experiment.parts import Check
from failrate.experiment.templates import Template
from failrate.experiment.trial import Trial
from failrate.jsondata import Json, JsonObject, as_text, objects, to_json
from failrate.kinds import Key
from failrate.text import clip, did_you_mean, suggest

if TYPE_CHECKING:
    from failrate.blocks import Where
    from failrate.checks.query import Node

PASSED = Verdict(True)

# Options that several kinds take.
IGNORE_CASE = Key(False, description="For `equals`, `contains`, `not_contains` and `regex`.")
STRICT = Key(False, description="Match text exactly. For `json_schema`, refuse a code fence.")

COLLECTED = {
    "output": "output",
    "turns": "output",
    "events": "events",
    "before": "state",
    "after": "state",
    "changes": "state",
}
"""The keys of the evidence that a trial produces, and what `Check.reads` calls each."""
_OF_THE_TRIAL = {*COLLECTED, "duration_s", "usage"}
_EVIDENCE = {*_OF_THE_TRIAL, "case", "input"}
OF_THE_CASE = {"case", "input", "expected", "metadata"}


@dataclass(kw_only=True, eq=False)
class BuiltIn(Check):
    """A check that compares what `of` finds with what is `wanted`."""

    default_of: ClassVar[str] = "output"

    wanted: Json
    of: str | None = None
    file: str | None = None
    line: int | None = None

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        return cls.create(to_json(value), where, fields)

    @classmethod
    def create(cls, wanted: Json, where: Where, fields: JsonObject, *title: str) -> Self:
        """The last step of `build`. The check's default name is `title`, or its kind and value.

        That name, such as `contains case.expected`, is the same for every case, so failures group.
        """
        subject = fields.get("of") if fields.get("of") != "output" else None
        words = [subject, *(title or (cls.kind, in_words(wanted)))]
        fields = {"name": clip(" ".join(filter(None, words)), 80), **fields}
        file = str(where.document.path) if where.document.path else None
        return cls(wanted=wanted, file=file, line=where.line, **fields)

    def __post_init__(self) -> None:
        self._template = Template(self.wanted)
        self._names = self._template.names | Template(self.of).names
        if unknown := sorted(self._names - _EVIDENCE - OF_THE_CASE):
            remedy = suggest(unknown[0], _EVIDENCE | OF_THE_CASE)
            raise BadInput(f"a check's template can't use `{unknown[0]}`.", remedy)
        self._varies_by_trial = not self._names.isdisjoint(_OF_THE_TRIAL)
        self._keys = self._names | self.keys_read()
        self._reads = self.reads
        self._silence: Silence = "tool_calls" if self.is_about_tools() else "events"
        self._ready: dict[str | None, tuple[Case | None, Any, Node | None]] = {}
        if not self._names:
            self._ready[None] = (None, *self._compile({}))

    def __getstate__(self) -> JsonObject:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def __setstate__(self, state: JsonObject) -> None:
        vars(self).update(state)
        self.__post_init__()

    def keys_read(self) -> set[str]:
        """The top-level keys of the evidence that it reads, apart from those in templates."""
        return {self.default_of} if self.of in (None, self.default_of) else keys_of(str(self.of))

    @abstractmethod
    def compile(self, wanted: Json) -> Any:
        """What `decide` needs, from the filled-in value. Refuse one that anything would pass."""

    @abstractmethod
    async def decide(self, wanted: Any, found: Json) -> Verdict: ...

    def must_be_whole(self, wanted: Any, found: Json) -> Json:
        """What a pass must have seen all of. MISSING if a pass rests only on what it found."""
        return found

    def forbidden(self, wanted: Any) -> Any:
        """The part of `wanted` that only asks for an absence. Without `of`, every reply of a
        conversation must meet it, and not just the last."""
        return None

    def is_about_tools(self) -> bool:
        """Whether it needs tool calls to be reported, and not just events of some sort."""
        return "tool" in str(self.of)

    def fill(self, names: JsonObject) -> Json:
        return self._template.render(**names)

    def find(self, tree: Node | None, evidence: Evidence) -> Json:
        return getattr(evidence, self.default_of) if tree is None else look_up(tree, evidence)

    @property
    def reads(self) -> frozenset[str]:
        return frozenset(COLLECTED[key] for key in self._keys if key in COLLECTED)

    def prepare(self, case: Case) -> None:
        try:
            if not self._varies_by_trial:
                self._for_case(case)
        except BadInput as error:
            raise self.refusal(case, error) from None

    def refusal(self, case: Case, error: BadInput) -> BadInput:
        remedy = error.remedy
        if "expected" in error.cause and "expected" not in names_of(case):
            remedy = "Give that case an `expected`, or move this check to the cases with one."
        cause = f"the check `{self.name}` can't judge the case `{case.id}`: {error.cause}"
        return BadInput(cause, remedy, file=self.file, line=self.line)

    async def measure(self, evidence: Evidence, trial: Trial) -> Verdict:
        if "state" in self._reads and evidence.before is None and evidence.after is None:
            raise MeasurementError("it reads the state, and no environment gave a snapshot.")
        if "usage" in self._keys and not evidence.usage:
            raise EvidenceGap("it reads the usage, and the system reported none")
        if not self._varies_by_trial:
            _, wanted, tree = self._for_case(evidence.case)
        else:
            try:
                wanted, tree = self._compile({**vars(evidence), **names_of(evidence.case)})
            except BadInput as error:
                return Verdict(False, error.cause.rstrip("."))
        found = self.find(tree, evidence)
        if found is MISSING:
            return found_nothing(str(self.of), evidence)
        replies = []
        if evidence.turns and self.of is None and (banned := self.forbidden(wanted)):
            replies = [turn.get("output") for turn in objects(evidence.turns)]
            for number, reply in enumerate(replies, 1):
                if not (verdict := await self.decide(banned, reply)).passed:
                    return Verdict(False, f"in reply {number}, {verdict.reason}")
        verdict = await self.decide(wanted, found)
        if not verdict.passed or (read := self.must_be_whole(wanted, found)) is MISSING:
            return verdict
        if replies:
            read = [read, *replies]
        if tree is not None:
            from failrate.checks.query import texts_tested

            read = [read, *tested] if (tested := texts_tested(tree, evidence.to_dict())) else read
        return confirm_absence(verdict, evidence, self._reads, read, self._silence)

    def _for_case(self, case: Case) -> tuple[Case | None, Any, Node | None]:
        ready = self._ready.get(case.id if self._names else None)
        if ready is None or (self._names and ready[0] is not case):
            ready = self._ready[case.id] = (case, *self._compile(names_of(case)))
        return ready

    def _compile(self, names: JsonObject) -> tuple[Any, Node | None]:
        plain = self.of in (None, self.default_of)
        return self.compile(self.fill(names)), None if plain else tree_of(str(self.of), names)


def in_words(value: Json) -> str:
    """A wanted value as it reads in a check's default name."""
    if isinstance(value, dict) and "tool" in value:
        words = str(value["tool"])
    elif isinstance(value, dict):
        words = ", ".join(f"{name} {in_words(item)}" for name, item in value.items())
    else:
        words = ", ".join(map(in_words, value)) if isinstance(value, list) else as_text(value)
    return words.replace("{{ ", "").replace(" }}", "")


def look_up(tree: Node, evidence: Evidence) -> Json:
    from failrate.checks.query import WrongShape, search

    try:
        return search(tree, evidence.to_dict())
    except WrongShape:
        return MISSING


def found_nothing(of: str, evidence: Evidence) -> Verdict:
    """The verdict when `of` finds nothing. It is a failure: most often the system left it out."""
    root = re.split(r"\W", of)[0]
    held = f"; {root} is {shown(getattr(evidence, root))}" if root in COLLECTED else ""
    return Verdict(False, f"found nothing at {of}{held}")


def names_of(case: Case) -> JsonObject:
    """The names that a template may use for a case.

    A blank `expected` is left out, as an empty cell in a table means that there is none.
    """
    fields = {"input": case.input, "metadata": {}, "tags": [], **case.to_dict()}
    if isinstance(case.expected, str) and not case.expected.strip():
        del fields["expected"]
    return {"case": fields, **{key: fields[key] for key in OF_THE_CASE if key in fields}}


def tree_of(expression: str, names: JsonObject | None) -> Node:
    from failrate.checks.query import parse
    from failrate.checks.query_syntax import to_jmespath

    return parse(to_jmespath(expression, names))


def keys_of(expression: str) -> set[str]:
    """The keys of the evidence that an expression reads. A key that is never there is refused."""
    from failrate.checks.query import roots

    keys = set(roots(tree_of(expression, None)))
    if unknown := sorted(keys - _EVIDENCE):
        hint = did_you_mean(unknown[0], _EVIDENCE)
        if unknown[0] in OF_THE_CASE:
            hint = f"Did you mean `case.{unknown[0]}`?"
        elif hint is None:
            hint = f"Start from one of: {', '.join(sorted(_EVIDENCE))}. Write text as 'text'."
        raise BadInput(f"the evidence has no `{unknown[0]}`.", hint)
    return keys or {"output", "events"}


def one_or_more(wanted: Json, what: str) -> list[Json]:
    """A list of things that aren't blank, since a blank one would match anything or nothing."""
    items = wanted if isinstance(wanted, list) else [wanted]
    if not items or any(map(is_blank, items)):
        raise BadInput(f"{what} is empty, so the check would test nothing.", "Fill it in.")
    return items


def is_blank(value: Json) -> bool:
    return value in (None, [], {}) or (isinstance(value, str) and not value.strip())


def verdict_on(problems: Iterable[str]) -> Verdict:
    reason = "; ".join(problems)
    return Verdict(False, reason) if reason else PASSED
