"""Put the shards of a run together again, and name any that is missing, doubled or foreign."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from failrate.jsondata import digest, objects
from failrate.manifest import Section
from failrate.records import OWN_LIMITS, Source
from failrate.sources.joining import join
from failrate.store.folder import why_only_a_part
from failrate.text import listing

_HASHED: tuple[Section, ...] = ("system", "cases", "checks", "environment", "perturbations", "user")
_MOST_NAMED = 1000


def join_shards(sources: Sequence[Source]) -> list[Source]:
    """The same sources, with one in place of each run's shards."""
    runs: dict[str, list[Source]] = {}
    for source in sources:
        if _count(source) > 1:
            runs.setdefault(digest(_traits(source)), []).append(source)
    # Sets that lack a shard were surely meant as one run, if they are of one experiment.
    whole = [shards for shards in runs.values() if not _missing(shards)]
    partial: dict[tuple[str, str | None], list[Source]] = {}
    for shards in sorted(runs.values(), key=len, reverse=True):
        if _missing(shards):
            partial.setdefault((shards[0].experiment_id, shards[0].system), []).extend(shards)
    others = [source for source in sources if _count(source) <= 1]
    return [*others, *map(_joined, [*whole, *partial.values()])]


def _count(source: Source) -> int:
    return shard["count"] if (shard := source.manifest.get("shard")) else 1


def _index(source: Source) -> int:
    return shard["index"] if (shard := source.manifest.get("shard")) else 0


def _ran_to_its_end(source: Source) -> bool:
    """Such a shard lacks nothing but the other shards."""
    launch = source.last_launch
    return not launch or launch.get("ended") in ("complete", "early_stop")


def _traits(source: Source) -> dict[str, object]:
    """All that the shards of one run have in common."""
    return {
        "experiment id": source.experiment_id,
        "seed": str(source.manifest.get("seed")),
        "number of shards": _count(source),
        **{section: source.manifest.get("hashes", {}).get(section) for section in _HASHED},
        "timeout": source.manifest.get("controlled", {}).get("timeout_s"),
        "limit on invalid trials": source.spec_block("trial").get("max_invalid"),
        "limits of cases": [
            [bool(case.get("advisory")), case.get("max_failure_rate")]
            for _, case in sorted(source.cases.items())
        ],
        "limits of perturbations": [
            [item.get(key) for key in OWN_LIMITS]
            for item in objects(source.spec.get("perturbations"))
        ],
        "numbers of trials": [(plan.id, plan.trials) for plan in source.planned],
    }


def _missing(shards: Sequence[Source]) -> list[int]:
    present = {_index(shard) for shard in shards}
    wanted = range(1, min(_count(shards[0]), len(shards) + _MOST_NAMED) + 1)
    return [index for index in wanted if index not in present]


def _joined(shards: list[Source]) -> Source:
    """The first shard sets the standard. A foreign or doubled one is named, and not counted."""
    count, standard = _count(shards[0]), _traits(shards[0])
    problems: list[str] = []
    kept: dict[int, Source] = {}
    foreign = Counter[int]()
    for shard in shards:
        name = f"shard {_index(shard)} of {_count(shard)} ({shard.path})"
        if differences := [key for key, value in _traits(shard).items() if value != standard[key]]:
            foreign[_index(shard)] += _count(shard) == count
            problems.append(
                f"{name} doesn't match {shards[0].path} in its {listing(differences)}, "
                "and isn't counted"
            )
        elif _index(shard) in kept:
            problems.append(f"{name} is a duplicate of {kept[_index(shard)].path}, counted once")
        else:
            kept[_index(shard)] = shard
            if shard.incomplete and not _ran_to_its_end(shard):
                problems.append(f"in {name}, {shard.incomplete}")
    parts = [kept[index] for index in sorted(kept)]
    if missing := [str(index) for index in _missing(parts) if not foreign[index]]:
        which = f"shards {listing(missing, 10)}" if missing[1:] else f"shard {missing[0]}"
        problems.insert(0, f"{which} of {count} {'are' if missing[1:] else 'is'} missing")
    if part := next(filter(None, (why_only_a_part(shard.manifest) for shard in parts)), None):
        problems.append(part)
    incomplete = "; ".join(problems) or None
    if len(parts) == 1:
        return replace(parts[0], incomplete=incomplete)
    return replace(join(parts, renumber=False), incomplete=incomplete)
