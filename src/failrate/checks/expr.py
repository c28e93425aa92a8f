"""The `expr` check: a JMESPath expression that must be true of the evidence.

JMESPath reads a path that isn't there as null, so two misspelt paths are equal. Here such a
comparison is unknown, which `!` doesn't turn into true, and which never passes.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from failrate.checks.builtin import PASSED, BuiltIn, in_words, keys_of, names_of, tree_of
from failrate.checks.query import (
    Node,
    WrongShape,
    has_filter,
    literal,
    roots,
    search,
    texts_tested,
    unparse,
)
from failrate.checks.values import MISSING, same, shown
from failrate.errors import BadInput
from failrate.experiment.case import Case, Evidence, Verdict
from failrate.experiment.changes import identical
from failrate.jsondata import Json, JsonObject, to_json
from failrate.kinds import Block, Key, Text, describe

if TYPE_CHECKING:
    from failrate.blocks import Where

_ALLOWS_FOR_NONE = re.compile(r"![\s(]*case\.expected|case\.expected\s*[=!]=\s*`?null|not_null\(")


@dataclass(kw_only=True, eq=False)
class Expr(BuiltIn):
    """The `expr` check. With `of`, the expression starts from what that finds."""

    kind = "expr"
    default_of = "@"

    class Keys(Block):
        expr: Text = Key(None, description="JMESPath over the evidence, which must be true.")

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        if not isinstance(wanted := to_json(value), str):
            raise BadInput(f"`expr` can't be {describe(wanted)}.", "Put the expression in quotes.")
        return cls.create(wanted, where, fields, in_words(wanted))

    def prepare(self, case: Case) -> None:
        super().prepare(case)
        needs_expected = "case.expected" in self.wanted and not _ALLOWS_FOR_NONE.search(self.wanted)
        if needs_expected and "expected" not in names_of(case):
            raise self.refusal(case, BadInput("`case.expected` has no value."))

    def keys_read(self) -> set[str]:
        tree = tree_of(self.wanted, None)
        if not self.of and not any(roots(tree)):
            raise BadInput("the expression reads no evidence.", "Write it as output.total > 0.")
        return keys_of(self.of or self.wanted)

    def is_about_tools(self) -> bool:
        return super().is_about_tools() or "tool" in self.wanted

    def fill(self, names: JsonObject) -> Node:
        return tree_of(self.wanted, names)

    def compile(self, wanted: Node) -> Node:
        return wanted

    def find(self, tree: Node | None, evidence: Evidence) -> Json:
        return evidence.to_dict() if tree is None else super().find(tree, evidence)

    def must_be_whole(self, wanted: Node, found: Json) -> Json:
        return texts_tested(wanted, found)

    async def decide(self, wanted: Node, found: Json) -> Verdict:
        truth, facts = _evaluate(wanted, found)
        return PASSED if truth else Verdict(False, ", and ".join(dict.fromkeys(facts)) or "false")


def _evaluate(node: Node, data: Json) -> tuple[bool | None, list[str]]:
    """True, false or unknown, and the facts that make it so."""
    kind = node["type"]
    if kind == "not_expression":
        truth, facts = _evaluate(node["children"][0], data)
        return None if truth is None else not truth, facts
    if kind in ("and_expression", "or_expression"):
        deciding = kind == "or_expression"
        left, facts = _evaluate(node["children"][0], data)
        if left is deciding:
            return left, facts
        right, more = _evaluate(node["children"][1], data)
        if right is deciding:
            return right, more
        return None if None in (left, right) else right, facts + more
    try:
        if kind == "pipe":
            source, rest = node["children"]
            value = search(source, data)
            truth, facts = _evaluate(rest, None if value is MISSING else value)
            return None if value is MISSING else truth, [f"{unparse(source)} | {f}" for f in facts]
        return _compare(node, data) if kind == "comparator" else _test(node, data)
    except WrongShape as error:
        return None, [f"{unparse(node)} can't be worked out: {error}"]


def _test(node: Node, data: Json) -> tuple[bool | None, list[str]]:
    value = search(node, data)
    truth = value is not MISSING and bool(value)
    if isinstance(value, str) and value.strip().lower() == "false":  # As a command prints it.
        truth = False
    if isinstance(value, list) and any(item is False for item in value):
        truth = False
    subjects = node["children"] if node["type"] == "function_expression" else []
    facts = [_fact(child, search(child, data)) for child in subjects if any(roots(child))]
    return truth, [_fact(node, value), *facts]


def _compare(node: Node, data: Json) -> tuple[bool | None, list[str]]:
    sides = node["children"]
    values = []
    for side in sides:
        try:
            values.append(search(side, data))
        except WrongShape as error:
            return None, [f"{unparse(side)} can't be worked out: {error}"]
    paths = [pair for pair in zip(sides, values, strict=True) if pair[0]["type"] != "literal"]
    facts = [_fact(side, value) for side, value in paths]
    if values == [[], []] and all(map(has_filter, sides)):
        return None, ["neither filter matches anything"]
    read = set(roots(node))
    left, right = (None if value is MISSING else value for value in values)
    if literal(None) not in sides and any(value is MISSING for value in values):
        # A value that appeared or vanished is a real difference. Anything else is a guess.
        found = [side for side, value in paths if value not in (MISSING, None)]
        if not found or read != {"before", "after"}:
            return None, facts
    if node["value"] in ("eq", "ne"):
        # As in `equals`, so that a command's "no\n" isn't taken to differ from 'no'.
        equal = identical if read.isdisjoint({"output", "turns"}) else same
        if set(roots(sides[0])) & {"output", "turns"} or sides[1]["type"] == "literal":
            left, right = right, left  # What is wanted comes first.
        return equal(left, right) == (node["value"] == "eq"), facts
    try:
        return search({**node, "children": [literal(left), literal(right)]}, None), facts
    except WrongShape as error:
        return None, [*facts, str(error)]


def _fact(node: Node, value: Json) -> str:
    return f"{unparse(node)} {'is missing' if value is MISSING else 'is ' + shown(value)}"
