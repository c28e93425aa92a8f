"""The `variants` block: several systems for one set of cases, each as a `Design` of its own."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from failrate.blocks import Where
from failrate.errors import BadInput
from failrate.experiment.checkouts import Checkout, Checkouts
from failrate.experiment.parts import Design
from failrate.files.yaml import KeyPath
from failrate.jsondata import JsonObject, dig
from failrate.kinds import describe
from failrate.spec.design import build_design
from failrate.spec.model import ExperimentSpec
from failrate.spec.overrides import refuse_idle_label, with_labels, without
from failrate.spec.systems import as_block
from failrate.store.folder import RUN_FILES
from failrate.store.variants import folder_name
from failrate.systems import SYSTEMS
from failrate.text import clip, suggest

T = TypeVar("T")

MAX_VARIANTS = 50

_SHARED = ExperimentSpec.model_fields.keys() - {"description", "metadata", "release"}
"""The top-level keys, less those that make natural labels."""


@dataclass(frozen=True)
class _Variant:
    system: Any
    where: Where
    """The spec that the system's paths are relative to, with its lines for `system`."""
    watch: Any
    from_a_spec: bool


def build_variants(
    data: JsonObject,
    where: Where,
    labels: Mapping[str, Any],
    open_spec: Callable[[Path], Where],
) -> dict[str, Design]:
    """Each variant's design, in the order written."""
    blocks = _named(data["variants"], where.at("variants"))
    data = _with_baseline_checked(data, where, blocks)
    variants = {name: _read(name, block, data, where, open_spec) for name, block in blocks.items()}
    _refuse_only_labels(blocks, where)
    checkouts, own = _checkouts(variants, where.base.resolve())
    shared = {key: value for key, value in data.items() if key != "variants"}
    designs = {}
    with checkouts.building() if checkouts else contextlib.nullcontext():
        for name, variant in variants.items():
            system = with_labels(variant.system, labels)
            sources: list[tuple[str, Any]] = []
            try:
                design = build_design(
                    {**shared, "system": system, "watch": variant.watch},
                    replace(where, sources=sources),
                    replace(variant.where, sources=sources),
                    own.get(name),
                )
            except BadInput as error:
                if _is_about_the_system(error, variant):
                    error.cause = f"in the variant `{clip(name, 60)}`, {error.cause}"
                raise
            designs[name] = replace(design, checkouts=checkouts)
    for design in designs.values():
        _point_at_own_checkout(design)
    return designs


def _is_about_the_system(error: BadInput, variant: _Variant) -> bool:
    lines = variant.where.document.lines
    return error.line in [None, *(line for keys, line in lines.items() if keys[:1] == ("system",))]


def _named(raw: object, where: Where) -> dict[str, Any]:
    example = "Give each a name, as in `variants: {main: {}, cheap: {chat: {model: small}}}`."
    if not isinstance(raw, Mapping):
        raise where.error(f"`variants` should be a mapping, not {describe(raw)}.", example)
    if len(raw) < 2:
        raise where.error("variants are compared, so there must be at least two.", example)
    if len(raw) > MAX_VARIANTS:
        raise where.error(f"there are over the limit of {MAX_VARIANTS} variants.", "Run fewer.")
    taken = dict.fromkeys(RUN_FILES, "a file of the run") | {"": "no folder"}
    for name in map(str, raw):
        if clash := taken.get(folder := folder_name(name).casefold()):
            cause = f"a variant's name is its folder's, and `{clip(name, 60)}` would give {clash}."
            raise where.at(name).error(cause, "Rename it.")
        taken[folder] = f"the folder of `{clip(name, 60)}`"
    return {str(name): block for name, block in raw.items()}


def _with_baseline_checked(data: JsonObject, where: Where, names: Mapping[str, Any]) -> JsonObject:
    if (given := dig(data, "gate", "baseline_variant")) is None:
        return data
    place = where.at("gate", "baseline_variant")
    if (name := place.text(given)) not in names:
        raise place.error(f"there is no variant `{clip(name, 60)}`.", suggest(name, names))
    return {**data, "gate": {**data["gate"], "baseline_variant": name}}


def _read(
    name: str, raw: object, data: JsonObject, where: Where, open_spec: Callable[[Path], Where]
) -> _Variant:
    place = where.at("variants", name)
    block = {} if raw is None else as_block(raw)
    if not isinstance(block, Mapping):
        remedy = "Give the keys of `system` that differ, or `spec: PATH`, or {} for no change."
        raise place.error(f"`{place.name}` should be a mapping, not {describe(raw)}.", remedy)
    block, origin = dict(block), where
    if "system" in block:
        cause = "a variant's keys are laid over `system`, so it has no `system` of its own."
        raise place.at("system").error(cause, f"Put its keys directly under `{clip(name, 60)}`.")
    for key in (key for key in block if key in _SHARED and dig(data, "system", key) is None):
        cause = f"`{key}` is the same for all the variants, so here it would only be a label."
        raise place.at(key).error(cause, "Move it to the top level.")
    if from_a_spec := "spec" in block:
        given = block.pop("spec")
        text = os.fspath(given) if isinstance(given, os.PathLike) else place.at("spec").text(given)
        origin = open_spec(Path(os.path.normpath(replace(place.at("spec"), sources=[]).path(text))))
        data = origin.document.data
        if data.get("system") is None and not block:
            raise place.at("spec").error(f"{text} has no `system`.", "Name a spec that has one.")
    under = as_block(data.get("system"))
    if not isinstance(under, Mapping):
        return _Variant(block or under, _with_lines(origin, place), data.get("watch"), from_a_spec)
    if kinds := block.keys() & set(SYSTEMS):
        under = {key: value for key, value in under.items() if key in kinds or key not in SYSTEMS}
    for key in block:
        with place.at(key):
            refuse_idle_label(under, key, f"{{kind}}: {{{key}: ...}}")
    return _Variant(_laid(block, under), _with_lines(origin, place), data.get("watch"), from_a_spec)


def _refuse_only_labels(blocks: Mapping[str, Any], where: Where) -> None:
    """Two variants that differ only in labels look like a comparison, and run the same system."""
    keys = {name: [*(as_block(block) or ())] for name, block in blocks.items()}
    same = [name for name in keys if not {*keys[name]} & {*SYSTEMS, "spec", "invalid_on"}]
    for name in (name for name in same if keys[name] and len(same) > 1):
        other = next(each for each in same if each != name)
        raise where.at("variants", name, keys[name][0]).error(
            f"here `{clip(str(keys[name][0]), 60)}` would only be a label, so `{clip(name, 60)}` "
            f"would run the same system as `{clip(other, 60)}`.",
            f"Give it `spec`, or one of: {', '.join(SYSTEMS)}. To run a system twice, write {{}}.",
        )


def _laid(over: Any, under: Any) -> Any:
    """Mappings are merged key by key, and any other value replaces the one under it."""
    if not (isinstance(over, Mapping) and isinstance(under, Mapping)):
        return over
    return {**under, **{key: _laid(value, under.get(key)) for key, value in over.items()}}


def _with_lines(origin: Where, variant: Where) -> Where:
    """`origin`, with the variant's own lines and spellings standing for those of `system`."""

    def moved(places: Mapping[KeyPath, T]) -> dict[KeyPath, T]:
        own = {keys[2:]: value for keys, value in places.items() if keys[:2] == variant.keys}
        return {("system", *keys): value for keys, value in own.items()}

    document, own_lines = origin.document, moved(variant.document.lines)
    typed = document.typed
    for keys in own_lines:
        if not any(other[:-1] == keys for other in own_lines):
            typed = without(typed, keys) if keys[1:] else typed
    lines = document.lines | own_lines if document is variant.document else document.lines
    typed = typed | moved(variant.document.typed)
    return replace(origin, document=replace(document, lines=lines, typed=typed))


def _checkouts(
    variants: Mapping[str, _Variant], here: Path
) -> tuple[Checkouts | None, dict[str, Checkout]]:
    """The copies of the project that the variants' code comes from, and each variant's own."""
    specs = {
        name: folder
        for name, variant in variants.items()
        if variant.from_a_spec and (folder := variant.where.base.resolve()) != here
    }
    roots = {name: _roots(here, folder) for name, folder in specs.items()}
    root = min((ours for ours, _ in roots.values()), key=lambda path: len(path.parts), default=here)
    home = Checkout(root, here)
    by_root = {root: home}
    own = {
        name: by_root.setdefault(theirs, Checkout(theirs, specs[name]))
        for name, (_, theirs) in roots.items()
    }
    folders = {
        name: _code_folder(v.system, here) for name, v in variants.items() if name not in own
    }
    whole = Checkouts(list(by_root.values()))
    for name, code in folders.items():
        if code and (owner := whole.owner(code)) and owner != home:
            own[name] = owner
        elif code is None or code == here or len({*folders.values()} - {None}) == 1:
            own[name] = home
        else:
            own[name] = by_root.setdefault(code, Checkout(code, code, whole=False))
    return (Checkouts(list(by_root.values())), own) if len(by_root) > 1 else (None, {})


def _roots(ours: Path, theirs: Path) -> tuple[Path, Path]:
    """The top folders of two copies, from the folders of their specs."""
    first, second = (
        next((each for each in (path, *path.parents) if (each / ".git").exists()), None)
        for path in (ours, theirs)
    )
    if first and second and first != second:
        return first, second
    while ours.name == theirs.name:
        ours, theirs = ours.parent, theirs.parent
    return ours, theirs


def _code_folder(system: Any, here: Path) -> Path | None:
    """The folder whose modules a `file.py:name` system imports by name."""
    reference = dig(system, "python")
    file = reference.rpartition(":")[0].strip(" :") if isinstance(reference, str) else ""
    if not file.endswith(".py"):
        return here if isinstance(reference, str) else None
    folder = top = (here / os.path.expanduser(file.replace("\\", "/"))).resolve().parent
    while (top / "__init__.py").exists() and top != top.parent:
        top = top.parent
    return (folder if top == here else top) if folder.is_dir() else None


def _point_at_own_checkout(design: Design) -> None:
    """A command's Python must find its own copy first, even if the other one is installed."""
    checkouts, own = design.checkouts, design.checkout
    if checkouts is None or own is None or design.system.kind != "command":
        return
    from failrate.systems.command import CommandSystem

    assert isinstance(design.system, CommandSystem)
    variables = design.system.program.variables
    given = variables.get("PYTHONPATH", os.environ.get("PYTHONPATH", "")).split(os.pathsep)
    moved = [checkouts.moved(Path(entry).resolve(), own) for entry in given if entry]
    installed = (checkouts.moved(Path(entry).resolve(), own) for entry in sys.path if entry)
    inside = [path for path in installed if own.holds(path) and "-packages" not in str(path)]
    sources = [folder for folder in own.import_folders if Path(folder).name == "src"]
    entries = dict.fromkeys(map(str, [*filter(own.holds, moved), *inside, *sources, *moved]))
    if entries:
        design.system.program = replace(
            design.system.program, variables={**variables, "PYTHONPATH": os.pathsep.join(entries)}
        )
