"""The gates of a run with variants: one for each, and the worst of them for the whole."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from failrate.analysis.shapes.gate import DecisionJson
from failrate.analysis.shapes.summary import SystemsJson
from failrate.errors import BadInput
from failrate.jsondata import dig
from failrate.records import Source
from failrate.stats.gate import Outcome
from failrate.store.folder import is_run_folder
from failrate.store.variants import folder_name, parent_of, shared_variant
from failrate.text import clip, listing

_WORST_FIRST: dict[Outcome, str] = {
    "fail": "failed",
    "inconclusive": "went undecided",
    "pass": "passed",
}


def baseline_variant(source: Source) -> str | None:
    """The variant that this run is gated against, unless it is that one."""
    variant, name = (
        source.manifest.get("variant"),
        source.spec_block("gate").get("baseline_variant"),
    )
    return str(name) if variant and name not in (None, variant["name"]) else None


def is_baseline_variant(source: Source) -> bool:
    named = source.spec_block("gate").get("baseline_variant")
    return named is not None and named == dig(source.manifest, "variant", "name")


def baseline_folders(source: Source) -> list[str] | None:
    """The baseline variant's run folder beside this one, or those of its shards."""
    if (name := baseline_variant(source)) is None:
        return None
    return [str(parent_of(leaf) / folder_name(name)) for leaf in source.leaves]


def are_a_whole_run(sources: Sequence[Source], given: Sequence[Source | str]) -> bool:
    """Whether these are the variants of one run, and not one variant that was asked for by itself.

    It refuses if a variant is missing, since that could be the one that fails.
    """
    variants = [variant for source in sources if (variant := source.manifest.get("variant"))]
    folders = [Path(item).expanduser() for item in given if isinstance(item, str)]
    from_above = any(folder.is_dir() and not is_run_folder(folder) for folder in folders)
    if not (shared_variant(sources) or (from_above and len(sources) == len(variants) == 1)):
        return False
    present = {variant["name"] for variant in variants}
    if missing := [clip(name, 60) for name in variants[0]["names"] if name not in present]:
        raise BadInput(
            f"the gate covers all the run's variants, and these are missing: {listing(missing)}.",
            "Give the folder that holds them all, or one variant's own folder.",
        )
    return True


def with_gates(report: SystemsJson, gates: Mapping[str, DecisionJson]) -> SystemsJson:
    """The report with these decisions and, if there are any, the worst of their outcomes."""
    groups = {
        outcome: names
        for outcome in _WORST_FIRST
        if (names := [clip(name, 60) for name in gates if gates[name]["outcome"] == outcome])
    }
    if not groups:
        return {**report, "gates": {}}
    worst = next(iter(groups))
    told = "; ".join(f"{listing(names)} {_WORST_FIRST[key]}" for key, names in groups.items())
    sentence = f"{worst.capitalize()}: {told}."
    if len(gates) > 1:
        sentence += f" The {len(gates)} gates share one 5% chance of a false alarm."
    return {**report, "gates": dict(gates), "outcome": worst, "sentence": sentence}
