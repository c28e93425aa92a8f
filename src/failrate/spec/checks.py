"""The `checks` of a spec: the keys that all checks share, and the building of a list of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

from failrate.blocks import Where
from failrate.checks import CHECKS
from failrate.errors import BadInput
from failrate.experiment.parts import Check, EnvironmentKind
from failrate.jsondata import JsonObject
from failrate.kinds import Block, Key, Text, key_types
from failrate.text import listing


class CheckKeys(Block):
    """The keys that a check of any kind may have."""

    name: Text = Key(
        None, description="What reports call this check. By default it is made from the check."
    )
    of: str | None = Key(
        None,
        description="A JMESPath to what is checked. The default is `output`, or `events` for tool "
        "calls.",
    )
    severity: Literal["low", "medium", "high"] = Key(
        "medium", description="A violated constraint of high severity fails any gate."
    )
    constraint: bool = Key(
        False,
        description="If true, this rule must never be broken. It applies under every "
        "perturbation, and to trials that crashed or are invalid.",
    )


def build_checks(raw: object, where: Where) -> list[Check]:
    if raw is None:
        return []
    if not isinstance(raw, (list, tuple)):
        return [_build(raw, where)]
    checks = [_build(entry, where.at(index)) for index, entry in enumerate(raw)]
    # Failures are grouped by a check's name, so two checks must not share one.
    seen: Counter[str] = Counter()
    for entry, check in zip(raw, checks, strict=True):
        seen[check.name] += 1
        if seen[check.name] > 1 and check is not entry:
            check.name = f"{check.name} ({seen[check.name]})"
    return checks


def require_environment(checks: Iterable[Check], environment: EnvironmentKind | None) -> None:
    """Refuse, before any trial, a built-in check of a state that nothing will snapshot."""
    from failrate.checks.builtin import BuiltIn

    for check in checks if environment is None else ():
        if isinstance(check, BuiltIn) and "state" in check.reads:
            raise BadInput(
                f"the check `{check.name}` reads the state, but there is no environment.",
                "Add an `environment:`, which gives the snapshots `before` and `after`.",
                file=check.file,
                line=check.line,
            )


def _build(entry: Any, where: Where) -> Check:
    if isinstance(entry, Check):
        return entry
    if entry in CHECKS and not CHECKS[entry].needs_value:
        entry = {entry: True}
    elif callable(entry) or (isinstance(entry, str) and ":" in entry and " " not in entry):
        entry = {"python": entry}
    kind = where.kind_of(entry, CHECKS, CheckKeys)
    beside = {name: value for name, value in entry.items() if name != kind}
    if stray := where.stray_key(beside, kind, CHECKS, CheckKeys):
        remedy = f"It takes {listing([*CHECKS.options(kind), *key_types(CheckKeys)], 10)}."
        raise where.at(stray).error(f"`{stray}` doesn't apply to a `{kind}` check.", remedy)
    spec = where.parse(
        CheckKeys, {name: entry[name] for name in key_types(CheckKeys) if name in entry}
    )
    options = where.keys_for(entry, kind, CHECKS)
    common: JsonObject = {"severity": spec.severity, "constraint": spec.constraint}
    if spec.name not in (None, ""):
        common["name"] = where.at("name").text(spec.name)
    if spec.of is not None:
        common["of"] = spec.of.strip()
    with where.at(kind) as inside:
        return CHECKS[kind].build(options.pop(kind), inside, **common, **options)
