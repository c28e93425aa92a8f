"""JMESPath over the evidence, which tells a path that finds nothing from one that finds null."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, TypeAlias

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from failrate.checks.reading import as_seen, is_exact
from failrate.checks.values import MISSING, shown, structured
from failrate.errors import BadInput
from failrate.experiment.changes import is_cut
from failrate.experiment.gaps import EvidenceGap
from failrate.jsondata import Json
from failrate.text import clip, suggest

Node: TypeAlias = Any
"""JMESPath's syntax tree: a mapping of `type`, `children` and `value`."""

_CHAINS = {
    "subexpression",
    "index_expression",
    "pipe",
    "projection",
    "filter_projection",
    "value_projection",
    "flatten",
}
"""Nodes whose first child alone sees the value that they are given."""

_TEXT_TESTS = {"contains", "starts_with", "ends_with"}
_IDENTITY = {"type": "identity", "children": []}


class WrongShape(Exception):
    """The data doesn't suit the expression, as with the length of a number."""


def parse(expression: str) -> Node:
    try:
        tree: Node = jmespath.compile(expression).parsed
    except (JMESPathError, RecursionError) as error:
        problem = str(error).partition("\n")[0].partition(", for expression")[0].rstrip(":.")
        raise BadInput(
            f"`{clip(expression, 80)}` isn't valid JMESPath: {problem}.",
            "Write text as 'text', an odd key as \"a-b.txt\", and logic as ==, &&, || and !.",
        ) from None
    _check_functions(tree)
    return _negating_whole_paths(tree)


def _negating_whole_paths(node: Node) -> Node:
    """JMESPath reads `!a.b` as `(!a).b`, which is always null."""
    if not isinstance(node, dict):
        return node
    children = list(map(_negating_whole_paths, node["children"]))
    if node["type"] in _CHAINS - {"pipe"} and children[0]["type"] == "not_expression":
        path = {**node, "children": [*children[0]["children"], *children[1:]]}
        return {**children[0], "children": [path]}
    return {**node, "children": children}


def _check_functions(node: Node) -> None:
    if node["type"] == "function_expression":
        name, known = node["value"], Functions.FUNCTION_TABLE
        if name not in known:
            raise BadInput(f"JMESPath has no function `{name}`.", suggest(name, known))
        signature, given = known[name]["signature"], len(node["children"])
        if given < len(signature) or (given > len(signature) and "variadic" not in signature[-1]):
            raise BadInput(f"`{name}` takes {len(signature)} arguments, not {given}.")
    for child in node["children"]:
        if isinstance(child, dict):
            _check_functions(child)


def roots(node: Node) -> Iterator[str]:
    """The top-level keys that an expression reads."""
    if node["type"] == "field":
        yield node["value"]
    elif node["type"] not in ("expref", "slice"):
        for child in node["children"][: 1 if node["type"] in _CHAINS else None]:
            yield from roots(child)


def has_filter(node: Node) -> bool:
    is_node = isinstance(node, dict)
    return is_node and (
        node["type"] == "filter_projection" or any(map(has_filter, node["children"]))
    )


def unparse(node: Node) -> str:
    """A syntax tree as text, nearly as it was written, for a verdict's reason."""
    kind, children = node["type"], node["children"]
    if kind == "field":
        return str(node["value"] if node["value"].isidentifier() else f'"{node["value"]}"')
    if kind == "index":
        return f"[{node['value']}]"
    if kind in ("subexpression", "index_expression"):
        return ("." if kind == "subexpression" else "").join(map(unparse, children))
    if kind == "function_expression":
        return f"{node['value']}({', '.join(map(unparse, children))})"
    if kind == "multi_select_list":
        return f"[{', '.join(map(unparse, children))}]"
    if kind == "literal":
        return shown(node["value"], 30)
    if kind in _CHAINS:
        rest = unparse(children[1]) if children[1:] else ""
        first = unparse(children[0]).removesuffix("[…]")
        return f"{first} | {rest}" if kind == "pipe" else f"{first}[…]{'.' * bool(rest)}{rest}"
    return "" if kind == "identity" else "…"


def search(node: Node, data: Json) -> Json:
    """What the expression finds, or MISSING."""
    interpreter = _Interpreter()
    try:
        found = interpreter.visit(node, data)
    except JMESPathError as error:
        raise WrongShape(clip(str(error).replace("In function ", ""), 160)) from None
    except TypeError:
        raise WrongShape("it orders values of different types") from None
    if found == [] and interpreter.no_item_had_it and "events" not in roots(node):
        return MISSING  # Events are of many kinds, so it is no surprise if none has some key.
    return MISSING if found is None and interpreter.missed else found


def texts_tested(node: Node, data: Json) -> list[str]:
    """The texts that the expression gives to a function, or looks for a key in."""
    interpreter = _Interpreter()
    with contextlib.suppress(JMESPathError, TypeError):
        interpreter.visit(node, data)
    return interpreter.texts


def literal(value: Json) -> Node:
    return {"type": "literal", "value": value, "children": []}


class _Interpreter(TreeInterpreter):
    """Also looks inside text that is JSON, and takes a table's rows by key as a list of rows."""

    def __init__(self) -> None:
        super().__init__()
        self.missed = self.no_item_had_it = False
        self.texts: list[str] = []

    def visit_field(self, node: Node, value: Json) -> Json:
        value = structured(value)
        if isinstance(value, dict) and node["value"] in value:
            return value[node["value"]]
        _require_whole(value)
        self.texts += [value] * isinstance(value, str)
        self.missed = True
        return None

    def visit_index(self, node: Node, value: Json) -> Json:
        items = _rows(value)
        if isinstance(items, list) and -len(items) <= node["value"] < len(items):
            return items[node["value"]]
        self.missed = True
        return None

    def visit_projection(self, node: Node, value: Json) -> Json:
        node = self._over(node, value)
        earlier, self.missed = self.missed, False
        found = super().visit_projection(node, value)
        self.no_item_had_it |= found == [] and self.missed
        self.missed |= earlier
        return found

    def visit_filter_projection(self, node: Node, value: Json) -> Json:
        base, each, condition = self._over(node, value)["children"]
        filtering: Node = {**node, "children": [base, _IDENTITY, condition]}
        kept = super().visit_filter_projection(filtering, value)
        return self.visit_projection({**node, "children": [literal(kept), each]}, value)

    def visit_flatten(self, node: Node, value: Json) -> Json:
        return super().visit_flatten(self._over(node, value), value)

    def visit_value_projection(self, node: Node, value: Json) -> Json:
        base, each = node["children"]
        mapping = _require_whole(structured(self.visit(base, value)))
        items = list(mapping.values()) if isinstance(mapping, dict) else None
        return self.visit_projection({**node, "children": [literal(items), each]}, value)

    def visit_function_expression(self, node: Node, value: Json) -> Json:
        arguments = [_require_whole(self.visit(child, value)) for child in node["children"]]
        self.texts += [argument for argument in arguments if isinstance(argument, str)]
        if node["value"] in _TEXT_TESTS and _is_loose(arguments):
            arguments = list(map(as_seen, arguments))
        call: Node = {**node, "children": list(map(literal, arguments))}
        return super().visit_function_expression(call, value)

    def _over(self, node: Node, value: Json) -> Node:
        base = _rows(self.visit(node["children"][0], value))
        self.missed |= not isinstance(base, list)
        return {**node, "children": [literal(base), *node["children"][1:]]}


def _is_loose(arguments: list[Json]) -> bool:
    """Whether a text is searched for in another as a reader sees it."""
    text, wanted = arguments
    is_text = isinstance(text, str) and isinstance(wanted, str)
    return is_text and not is_exact(wanted)


def _rows(value: Json) -> Json:
    value = _require_whole(structured(value))
    if isinstance(value, dict) and all(isinstance(row, dict) for row in value.values()):
        return list(value.values())
    return value


def _require_whole(value: Json) -> Json:
    if is_cut(value):
        raise EvidenceGap(
            "it reads evidence that was cut at a limit, so its answer could be wrong. "
            "Read `changes`, or use `unchanged` or `only_changed`."
        )
    return value
