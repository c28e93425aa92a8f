"""What a reader should know before believing a gate's outcome."""

from __future__ import annotations

from collections.abc import Iterator

from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.finding import names
from failrate.analysis.gate.reused import are_paired
from failrate.analysis.repeats import battery_version
from failrate.importers.saved_run import expected_hash, input_hash
from failrate.jsondata import Json, JsonObject, as_list, as_text, dig, objects
from failrate.records import Notice, Source
from failrate.text import clip, listing, plural

_SETTINGS = (
    ("model_differs", "The reported model", ("observed", "models")),
    ("timeout_differs", "The timeout in seconds", ("controlled", "timeout_s")),
)


def gate_warnings(candidate: GateCounts, baseline: GateCounts | None) -> list[Notice]:
    notices = [*_about_one_run(candidate), *candidate.notices]
    if baseline:
        notices += _about_the_pair(baseline, candidate)
        notices += [
            Notice(item.code, f"In the baseline: {item.message}")
            for item in baseline.notices
            if item not in candidate.notices
        ]
    return notices


def _about_one_run(candidate: GateCounts) -> Iterator[Notice]:
    if candidate.stopped_early:
        yield Notice(
            "stopped_early",
            "The run stopped early. The gate allows for that, but other ranges are only "
            "approximate.",
        )
    excused = [
        item for item in candidate.violations.values() if candidate.is_advisory(item["case_id"])
    ]
    if excused:
        yield Notice(
            "advisory_violation",
            "A constraint of high severity was violated in advisory cases, which never decide: "
            f"{names(list(dict.fromkeys(item['condition_id'] for item in excused)))}.",
        )
    if unknown := _harm_unknown(candidate):
        yield Notice("harm_unknown", f"{unknown}, so a violation there would not have been seen.")
    if any(case.get("weight") is not None for case in candidate.source.cases.values()):
        yield Notice("weights_ignored", "The gate counts every case alike, whatever its weight.")


def _harm_unknown(candidate: GateCounts) -> str | None:
    source = candidate.source
    launches = [each for leaf in source.leaves for each in leaf.manifest.get("launches", [])[:-1]]
    if any(each.get("ended", "") is None for each in launches) and _has_constraints(source):
        return "The run was killed and resumed. The trials that were under way left no record"
    if candidate.waived:
        trials = plural(candidate.waived, "trial")
        return f"A constraint of high severity couldn't be decided for {trials} that were cut short"
    return None


def _has_constraints(source: Source) -> bool:
    owners = [source.spec, *source.cases.values(), *objects(source.spec.get("perturbations"))]
    return any(c.get("constraint") for o in owners for c in objects(as_list(o.get("checks"))))


def _about_the_pair(baseline: GateCounts, candidate: GateCounts) -> Iterator[Notice]:
    old, new = baseline.source, candidate.source
    old_checks, new_checks = (each.manifest.get("hashes", {}).get("checks") for each in (old, new))
    if old_checks and new_checks and old_checks != new_checks:
        yield Notice(
            "checks_differ",
            "The two runs' checks differ, so a change may come from them and not from the system.",
        )
    old_user, new_user = (dig(each.manifest, "hashes", "user") for each in (old, new))
    if old_checks and new_checks and old_user != new_user:
        yield Notice(
            "user_differs",
            "The two runs' simulated users differ, so a change may come from the simulator and "
            "not from the system.",
        )
    for code, what, setting in _SETTINGS:
        was, now = (_in_words(dig(run.manifest, *setting)) for run in (old, new))
        if was and now and was != now:
            yield Notice(code, f"{what} was {was} in the baseline, and is now {now}.")
    shared = [key for key in new.cases if key in old.cases]
    if changed := [key for key in shared if _input_differs(old.cases[key], new.cases[key])]:
        told = any("user" in run.cases[key] for run in (old, new) for key in changed)
        what = "The input, or what the simulated user is told," if told else "The input"
        yield Notice(
            "input_differs",
            f"{what} differs between the two runs for {names(changed)}. "
            "Cases are paired by id all the same.",
        )
    if changed := [key for key in shared if _expected_differs(old.cases[key], new.cases[key])]:
        yield Notice(
            "expected_differs", f"The expected value differs between the runs for {names(changed)}."
        )
    elif _cases_differ_unseen(old, new):
        yield Notice(
            "expected_differs",
            "The cases were edited since the baseline, in an expected value or their metadata.",
        )
    excused = [key for key in shared if candidate.is_advisory(key) > baseline.is_advisory(key)]
    if excused:
        yield Notice("newly_advisory", f"Advisory now, but not in the baseline: {names(excused)}.")
    before = baseline.counts
    unknown = [c.id for c in candidate.deciding() if c.id in before and not before[c.id].valid]
    if unknown:
        yield Notice(
            "baseline_unmeasured",
            f"The baseline has no valid trial of {names(unknown)}, so no change can show there.",
        )
    if battery_version(new) is not None:
        return  # Its decoding is pinned, so neither a seed nor a repeat changes anything.
    if are_paired(baseline, candidate):
        return
    if seeds := _seeds(old) & _seeds(new):
        yield Notice(
            "shared_seed",
            f"Both runs used the seed {min(seeds)}, but the gate assumes independent runs. "
            "Leave out --seed and the spec's seed, so that each run draws its own.",
        )
    yield from _few_repeats(baseline, candidate)


def _in_words(values: Json) -> str:
    texts = (f"{v:g}" if isinstance(v, int | float) else as_text(v) for v in as_list(values))
    return listing(sorted(clip(text, 100) for text in texts), 20)


def _few_repeats(baseline: GateCounts, candidate: GateCounts) -> Iterator[Notice]:
    short = 0
    for item in candidate.deciding():
        if item.valid and (before := baseline.counts.get(item.id)) and before.valid:
            fewer, more = sorted((item.valid, before.valid))
            short += fewer < 3 or (fewer < 5 and more < 10)
    # A run that passed early has already ruled that out, by the p-value that it needed.
    if short and not candidate.stopped_early:
        yield Notice(
            "few_repeats",
            f"{plural(short, 'case has', 'cases have')} too few trials to be caught breaking "
            "alone. That takes about 5 in each run, or 10 in one and 3 in the other.",
        )


def _seeds(source: Source) -> set[str]:
    seeds = (part.manifest.get("seed") for part in (source, *source.parts))
    return {str(seed) for seed in seeds if seed is not None}


def _input_differs(old: JsonObject, new: JsonObject) -> bool:
    hashes = input_hash(old), input_hash(new)
    return None not in hashes and hashes[0] != hashes[1]


def _expected_differs(old: JsonObject, new: JsonObject) -> bool:
    if "expected" in old and "expected" in new:
        return bool(old["expected"] != new["expected"])
    hashes = expected_hash(old), expected_hash(new)
    return None not in hashes and hashes[0] != hashes[1]


def _cases_differ_unseen(old: Source, new: Source) -> bool:
    """Whether only the hash of all cases shows an edit, as with an older baseline file."""
    hashes = [dig(run.manifest, "hashes", "cases") for run in (old, new)]
    if not all(hashes) or hashes[0] == hashes[1] or old.cases.keys() != new.cases.keys():
        return False
    return not any(_input_differs(old.cases[key], new.cases[key]) for key in old.cases)
