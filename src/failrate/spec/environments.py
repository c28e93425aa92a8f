"""The `environment` of a spec."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from failrate.blocks import Where
from failrate.environments import ENVIRONMENTS
from failrate.errors import BadInput
from failrate.experiment.parts import EnvironmentKind


def build_environment(raw: Any, where: Where) -> EnvironmentKind:
    if isinstance(raw, EnvironmentKind):
        return raw
    is_data = isinstance(raw, (Mapping, str, list, int, float, Path))
    if not is_data or (isinstance(raw, str) and ":" in str(raw)):
        with where:
            return ENVIRONMENTS["python"].build(raw, where)
    kind = where.kind_of(raw, ENVIRONMENTS)
    if stray := where.stray_key(raw, kind, ENVIRONMENTS):
        owners = [f"`{name}`" for name in ENVIRONMENTS if stray in ENVIRONMENTS.options(name)]
        cause = f"`{stray}` applies only to a {' or '.join(owners)}."
        raise where.at(stray).error(cause, "Remove it.")
    options = where.keys_for(raw, kind, ENVIRONMENTS)
    with where.at(kind) as inside:
        if raw[kind] is None:
            raise BadInput(f"`{inside.name}` is empty.", "Fill it in, or remove it.")
        return ENVIRONMENTS[kind].build(options.pop(kind), inside, **options)
