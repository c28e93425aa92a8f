"""What differs between the set-ups of two runs."""

from __future__ import annotations

from collections.abc import Iterator

from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.shapes.gate import Difference
from failrate.jsondata import Json, JsonObject
from failrate.records import Source

# Cases are compared one by one, and the gate's own settings change no trial.
_SPEC_SECTIONS_LEFT_OUT = {"cases", "gate"}
# An export or a baseline file holds only those parts of these that change a figure.
_KEPT_IN_PART = {"population", "prices", "release", "perturbations", "metadata"}


def differences(baseline: GateCounts, candidate: GateCounts) -> list[Difference]:
    """Each setting that differs, as `key`, `baseline` and `candidate`.

    A section that only one source records, as with a baseline file or another tool's results,
    is unknown rather than different.
    """
    old, new = (setup_of(run.source, run.labels) for run in (baseline, candidate))
    return setup_differences(old, new, whole=baseline.is_own_run and candidate.is_own_run)


def setup_differences(old: JsonObject, new: JsonObject, whole: bool = False) -> list[Difference]:
    """The differences between two results of `setup_of`. `whole` says that both are complete."""
    if whole:
        keys = list(dict.fromkeys([*new, *old]))
    else:
        keys = [key for key in new if key in old and key not in _KEPT_IN_PART]
    if "system" in keys and "labels" in keys:
        keys.remove("labels")
    return [found for key in keys for found in _differing(key, old.get(key), new.get(key))]


def setup_of(source: Source, labels: JsonObject) -> JsonObject:
    """What a source records of how it was run, by section."""
    manifest = source.manifest
    spec, observed = source.spec, manifest.get("observed") or {}
    code = (manifest.get("hashes") or {}).get("code") or {}
    sections = {
        **{key: value for key, value in spec.items() if key not in _SPEC_SECTIONS_LEFT_OUT},
        "labels": labels,
        "code": {file: hashed for files in code.values() for file, hashed in files.items()},
        "observed.models": observed.get("models"),
        "observed.fingerprints": observed.get("fingerprints"),
        "versions": manifest.get("versions"),
        "git": manifest.get("git"),
    }
    return {key: value for key, value in sections.items() if value}


def _differing(key: str, old: Json, new: Json) -> Iterator[Difference]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for name in dict.fromkeys([*new, *old]):
            yield from _differing(f"{key}.{name}", old.get(name), new.get(name))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new) > 1:
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from _differing(f"{key}[{index}]", before, after)
    else:
        yield {"key": key, "baseline": old, "candidate": new}
