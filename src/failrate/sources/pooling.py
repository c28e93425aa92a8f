"""Group sources by system, and pool each group as more repeats. Systems are never mixed."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from failrate.errors import BadInput
from failrate.importers.fields import text
from failrate.importers.saved_run import input_hash
from failrate.jsondata import as_text, dig, digest, mapping
from failrate.records import Source
from failrate.sources.copies import one_form_each
from failrate.sources.joining import join_repeats
from failrate.sources.shards import join_shards
from failrate.text import clip, listing


def pool(sources: Sequence[Source]) -> list[Source]:
    """One source for each system, in the order in which the systems were given."""
    leaves = [leaf for source in sources for leaf in source.leaves]
    groups = _by_system(one_form_each(join_shards(leaves)))
    return _named([_pooled(_without_reuse(_once_each(group))) for group in groups])


def _by_system(sources: list[Source]) -> list[list[Source]]:
    if len(sources) == 1:
        return [sources]
    groups: dict[tuple[str | None, ...], list[Source]] = {}
    for source in sources:
        suite = text(source.manifest.get("imported", {}).get("suite"))
        groups.setdefault((source.system, suite, _setup(source)), []).append(source)
    # A file that says less than another doesn't contradict it, unless it could belong to several.
    for key in list(groups):
        fuller = [
            other
            for other in groups
            if other != key
            and (other[0] == key[0] or key[1] is not None)
            and all(mine in (None, theirs) for mine, theirs in zip(key, other, strict=True))
        ]
        if len(fuller) == 1:
            groups[fuller[0]] += groups.pop(key)
    return list(groups.values())


def _setup(source: Source) -> str | None:
    """A hash of all that is known of how the system was set up."""
    if known := text(source.manifest.get("hashes", {}).get("system")):
        return known
    if source.format != "failrate-records":
        return None
    labels = dig(next(source.read(), None), "system_metadata")
    return digest(labels) if labels else None


def _once_each(sources: list[Source]) -> list[Source]:
    if len(sources) == 1:
        return sources
    kept: dict[object, Source] = {}
    for source in sources:
        first = kept.setdefault(identity := _identity(source), source)
        if first is not source and source.manifest.get("run_id") and _size(source) > _size(first):
            source, first = (
                first,
                source,
            )  # The copy was extended, and holds more trials.
            kept[identity] = first
        if first is not source and _may_be_a_rerun(source, first):
            first.notify(
                "duplicate_source",
                f"{source.path} is the same as {first.path}. It is counted, since two runs can "
                "give the same verdicts. If it is a copy, leave it out.",
            )
            first = kept.setdefault(Path(source.path).resolve(), source)
        if first is not source or sum(each is source for each in sources) > 1:
            again = "was given twice" if first.path == source.path else f"repeats {first.path}"
            first.notify("duplicate_source", f"{source.path} {again}, and is counted only once.")
    return list(kept.values())


def _without_reuse(sources: list[Source]) -> list[Source]:
    """Leave out a `--reuse` run whose replies another source already holds."""
    kept: list[Source] = []
    holders: dict[str, Source] = {}
    for source in sorted(sources, key=lambda each: "reuse" in each.manifest):
        reused = mapping(source.manifest.get("reuse")).get("runs", [])
        if holder := next((holders[run] for run in reused if run in holders), None):
            why = f"it reused the model's replies that {holder.path} holds"
            holder.notify("reused", f"{source.path} is left out, since {why}.")
            continue
        own = [as_text(leaf.manifest.get("run_id")) for leaf in source.leaves]
        holders.update(dict.fromkeys([*own, *reused], source))
        kept.append(source)
    return kept


def _size(source: Source) -> int:
    return sum(1 for _ in source.read())


def _identity(source: Source) -> object:
    if run_id := source.manifest.get("run_id"):
        return as_text(run_id)
    try:
        with Path(source.path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return id(source)


def _may_be_a_rerun(source: Source, twin: Source) -> bool:
    """A file of one bare verdict a case holds nothing that would differ in a second run.

    Dropping such files would drop the usual result, and make the system look flakier than it is.
    """
    if source.manifest.get("run_id") or Path(source.path).resolve() == Path(twin.path).resolve():
        return False
    seen: set[str] = set()
    for record in source.read():
        timed = record.execution.get("started_at") or record.execution.get("duration_s")
        if timed or record.evidence.get("events") or record.condition_id in seen:
            return False
        seen.add(record.condition_id)
    return True


def _pooled(parts: list[Source]) -> Source:
    if len(parts) == 1:
        return parts[0]
    paths = listing([part.path for part in parts], 4)
    versions = {text(part.spec_block("metadata").get("battery_version")) for part in parts}
    if len(versions) > 1:
        cause = f"{paths} didn't all run one version of the probe battery, so can't be pooled."
        raise BadInput(cause, "Report on them one at a time.")
    pooled = join_repeats(parts)
    seeds = Counter(as_text(seed) for p in parts if (seed := p.manifest.get("seed")) is not None)
    if (shared := [seed for seed, runs in seeds.items() if runs > 1]) and versions == {None}:
        pooled.notify(
            "shared_seed",
            f"Runs that share the seed {listing(shared)} were pooled. Their trials got the same "
            "seeds, so may be copies and not new evidence. Give each run a seed of its own.",
        )
    for section in ("checks", "environment", "perturbations"):
        if len({text(part.manifest.get("hashes", {}).get(section)) for part in parts} - {None}) > 1:
            pooled.notify(
                f"{section}_differ", f"{paths} were pooled, but differ in their {section}."
            )
    hashes = [mapping(part.manifest.get("hashes")) for part in parts]
    if len({text(each.get("user")) for each in hashes if each.get("checks")}) > 1:
        pooled.notify("user_differs", f"{paths} were pooled, but differ in their simulated user.")
    if len({dig(part.manifest, "controlled", "timeout_s") for part in parts} - {None}) > 1:
        pooled.notify("timeout_differs", f"{paths} were pooled, but differ in their timeout.")
    commits = (text(dig(part.manifest, "git", "commit")) for part in parts)
    if len(named := [commit[:10] for commit in dict.fromkeys(commits) if commit]) > 1:
        pooled.notify(
            "commits_differ",
            f"Runs from the commits {listing(named, 10)} were pooled as one system. If a prompt or "
            "another of its files changed between them, use `compare`.",
        )
    if files := _changed_files(parts):
        pooled.notify(
            "file_changed",
            f"{paths} were pooled, but the system read different versions of {listing(files)}. "
            "If that is part of the system, list it under `watch`, and use `compare`.",
        )
    if changed := _changed_inputs(parts):
        pooled.notify(
            "input_differs",
            f"The pooled sources give different inputs for {listing(changed)}. Trials with one "
            "case id count as repeats all the same.",
        )
    if unnamed := [part.path for part in parts if not part.system and not _setup(part)]:
        pooled.notify(
            "system_assumed",
            f"No system is named in {listing(unnamed, 4)}, so all were pooled as repeats of one. "
            "If they are different systems, use `compare`.",
        )
    return pooled


def _changed_files(parts: list[Source]) -> list[str]:
    read = [item for part in parts for item in mapping(part.manifest.get("files_read")).items()]
    last = dict(read)
    return sorted({name for name, hashed in read if hashed != last[name]})


def _changed_inputs(parts: list[Source]) -> list[str]:
    hashes: dict[str, str] = {}
    changed = {
        clip(case_id, 60): None
        for part in parts
        for case_id, case in part.cases.items()
        if (found := input_hash(case)) and hashes.setdefault(case_id, found) != found
    }
    return list(changed)


def _named(sources: list[Source]) -> list[Source]:
    """Where there are several, each needs a name of its own."""
    if len(sources) == 1:
        return sources
    names = [source.system or "" for source in sources]
    for name, count in Counter(names).items():
        if count == 1 and name:
            continue
        places = [place for place, source in enumerate(sources) if (source.system or "") == name]
        varying = _varying([sources[place] for place in places])
        marks = zip(*(_marks(sources[place], place, varying) for place in places), strict=True)
        distinct = next(each for each in marks if all(each) and len(set(each)) == len(each))
        for place, mark in zip(places, distinct, strict=True):
            names[place] = f"{name} ({mark})" if name else mark
    return [replace(source, system=name) for source, name in zip(sources, names, strict=True)]


def _varying(sources: list[Source]) -> list[str]:
    """The settings in which other tools' runs of one name differ."""
    settings = [each.spec_block("system") for each in sources if "imported" in each.manifest]
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if len({as_text(each.get(key)) for each in settings}) > 1]


def _marks(source: Source, place: int, varying: list[str]) -> list[str]:
    """What could tell a source from its namesakes, best first."""
    labels = mapping(source.manifest.get("controlled", {}).get("labels"))
    settings = source.spec_block("system")
    path = source.parts[0].path if source.parts else source.path
    return [
        source.manifest.get("imported", {}).get("suite") or "",
        clip(", ".join(map(as_text, labels.values())), 80),
        clip(", ".join(f"{k} {as_text(settings.get(k, 'unset'))}" for k in varying), 80),
        path,
        f"{path} #{place + 1}",
    ]
