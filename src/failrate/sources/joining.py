"""Make one source of several."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from failrate.jsondata import as_list, as_text, dig, digest
from failrate.manifest import Manifest
from failrate.records import Planned, Record, Source
from failrate.text import listing


def join(parts: Sequence[Source], *, renumber: bool) -> Source:
    """Trial ids run on from part to part and, with `renumber`, so do each condition's repeats."""

    def read() -> Iterator[Record]:
        last_id = 0
        next_repeat: dict[str, int] = {}
        for part in parts:
            id_offset, offsets = last_id, dict(next_repeat)
            for record in part.read():
                own_id = record.trial_id
                trial_id = id_offset + own_id if type(own_id) is int else last_id + 1
                last_id = max(last_id, trial_id)
                record = Record(record, trial_id=trial_id)
                if renumber:
                    id, own = record["condition_id"], record.repeat
                    free = next_repeat.get(id, 0)
                    record["repeat"] = own + offsets.get(id, 0) if type(own) is int else free
                    next_repeat[id] = max(free, record["repeat"] + 1)
                yield record
        _gather_notices(joined)

    first = parts[0]
    joined = Source(
        path=first.path if len(parts) == 1 else listing([part.path for part in parts], 3),
        format=first.format,
        experiment_id=first.experiment_id,
        read=read,
        system=next(filter(None, (part.system for part in parts)), None),
        planned=first.planned,
        cases={id: case for part in reversed(parts) for id, case in part.cases.items()},
        manifest=_manifest(parts),
        counts_only=any(part.counts_only for part in parts),
        parts=tuple(parts),
    )
    _gather_notices(joined)
    return joined


def join_repeats(parts: Sequence[Source]) -> Source:
    reasons = [f"in {part.path}, {part.incomplete}" for part in parts if part.incomplete]
    starts = [part.manifest.get("created_at") or "" for part in parts]
    return replace(
        join(parts, renumber=True),
        planned=_added_plans(parts),
        ordered=all(part.ordered for part in parts) and all(starts) and starts == sorted(starts),
        incomplete="; ".join(reasons[:3]) or None,
    )


def _gather_notices(joined: Source) -> None:
    """A warning that not every part shares says which part it is about."""
    shares = Counter(notice for part in joined.parts for notice in part.notices)
    for part in joined.parts:
        for notice in part.notices:
            general = shares[notice] == len(joined.parts) or part.path in notice.message
            joined.notify(
                notice.code, notice.message if general else f"{part.path}: {notice.message}"
            )


def _manifest(parts: Sequence[Source]) -> Manifest:
    """The first part's, less what is true only of that part."""
    manifest = parts[0].manifest.copy()
    manifest.pop("conditions", None)
    seeds = [part.manifest.get("seed") for part in parts]
    run_ids = [part.manifest.get("run_id") for part in parts]
    launches = [each for part in parts for each in part.manifest.get("launches", [])]
    never_ran = sum(part.manifest.get("imported", {}).get("never_ran") or 0 for part in parts)
    reported = [m for part in parts for m in as_list(dig(part.manifest, "observed", "models"))]
    models = list({as_text(model): model for model in reported}.values())
    return {
        **manifest,
        "run_id": digest(sorted(map(str, run_ids))) if all(run_ids) else None,
        "seed": seeds[0] if seeds.count(seeds[0]) == len(seeds) else None,
        "shard": None,
        **({"observed": {**manifest.get("observed", {}), "models": models}} if models else {}),
        "launches": [{**launch, "early_stop": False} for launch in launches],
        "imported": {**manifest.get("imported", {}), "never_ran": never_ran},
    }


def _added_plans(parts: Sequence[Source]) -> list[Planned]:
    if not any(part.planned for part in parts):
        return []
    plans: dict[str, Planned] = {}
    for part in parts:
        for plan in part.planned or _as_it_ran(part):
            before = plans[plan.id].trials if plan.id in plans else 0
            plans[plan.id] = replace(plan, trials=before + plan.trials, earlier=())
    return list(plans.values())


def _as_it_ran(source: Source) -> list[Planned]:
    ran = Counter((r.condition_id, r.case_id, r.perturbation_id) for r in source.read())
    return [Planned(id, case, trials, name) for (id, case, name), trials in ran.items()]
