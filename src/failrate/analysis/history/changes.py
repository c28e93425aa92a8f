"""A history: runs in order of date, each with its failure rate, and where that rate changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from failrate.analysis.gate.differences import setup_differences
from failrate.analysis.shapes.history import (
    CaseHistory,
    ChangeJson,
    HistoryEntry,
    HistoryJson,
    HistoryRun,
    Level,
)
from failrate.importers.fields import moment
from failrate.records import FORMAT, Notice
from failrate.stats.scores import complement, pass_hat_k
from failrate.stats.trend import Change, Trend, find_trend
from failrate.text import clip, listing, percent, plural

_NOT_RUN = (0, 0)


def history_of(given: Sequence[HistoryEntry], notices: Sequence[Notice] = ()) -> HistoryJson:
    entries = list({entry["id"]: entry for entry in given}.values())
    times = [time for entry in entries if (time := moment(entry["started_at"]))]
    if len(times) == len(entries):
        entries = [entries[place] for place in sorted(range(len(times)), key=times.__getitem__)]
    cases: list[CaseHistory] = []
    for name in dict.fromkeys(name for entry in entries for name in entry["cases"]):
        valid, failed = zip(*(entry["cases"].get(name, _NOT_RUN) for entry in entries), strict=True)
        cases.append({"id": name, "valid": list(valid), "failed": list(failed)})
    trend = Trend([], None)
    if cases:
        trend = find_trend(
            list(zip(*(case["valid"] for case in cases), strict=True)),
            list(zip(*(case["failed"] for case in cases), strict=True)),
        )
    changes = [_change(change, entries, cases) for change in trend.changes]
    runs = [_run(entry) for entry in entries]
    changed = {name for change in changes for name in (change["case"], *change["cases"])}
    cases.sort(key=lambda c: (c["id"] not in changed, -sum(c["failed"]) / sum(c["valid"])))
    warnings = dict.fromkeys([*notices, *_notices(entries, trend)])
    return {
        "format": FORMAT,
        "sentence": _sentence(runs, changes),
        "runs": runs,
        "changes": changes,
        "cases": cases,
        "extra_spread": trend.extra_spread,
        "warnings": [each.to_dict() for each in warnings],
    }


def _run(entry: HistoryEntry) -> HistoryRun:
    counts = entry["cases"].values()
    score = pass_hat_k([(valid - failed, valid) for valid, failed in counts]) if counts else None
    return {
        "id": entry["id"],
        "started_at": entry["started_at"],
        "path": entry["path"],
        "experiment_id": entry["experiment_id"],
        "system": entry["system"],
        "valid": sum(valid for valid, _ in counts),
        "failed": sum(failed for _, failed in counts),
        "invalid": entry["invalid"],
        "incomplete": entry["incomplete"],
        "failure_rate": round(1 - score.estimate, 12) if score else None,
        "interval": list(complement(score.these_cases)) if score else None,
    }


def _change(
    change: Change, entries: Sequence[HistoryEntry], cases: Sequence[CaseHistory]
) -> ChangeJson:
    """A slide is told by its first and last quarters."""
    start, end = change.start, change.end
    quarter = max(1, (end - start) // 4)
    before = range(start, start + quarter if change.slide else change.run)
    after = range(end - quarter if change.slide else change.run, end)
    about = cases if change.case is None else [cases[change.case]]
    shared = [case for case in about if all(_counts(case, side)[0] for side in (before, after))]
    old, new = (start, end - 1) if change.slide else (change.run - 1, change.run)
    return {
        "run": change.run,
        "p_value": change.p_value,
        "kind": "slide" if change.slide else "step",
        "case": None if change.case is None else cases[change.case]["id"],
        "cases": [cases[place]["id"] for place in change.cases],
        "before": _level(shared or about, before),
        "after": _level(shared or about, after),
        "differences": setup_differences(entries[old]["setup"], entries[new]["setup"]),
    }


def _counts(case: CaseHistory, runs: range) -> tuple[int, int]:
    return sum(case["valid"][run] for run in runs), sum(case["failed"][run] for run in runs)


def _level(cases: Sequence[CaseHistory], runs: range) -> Level:
    counts = [count for case in cases if (count := _counts(case, runs))[0]]
    return {
        "first_run": runs[0],
        "last_run": runs[-1],
        "valid": sum(valid for valid, _ in counts),
        "failed": sum(failed for _, failed in counts),
        "failure_rate": sum(failed / valid for valid, failed in counts) / max(1, len(counts)),
    }


def _sentence(runs: Sequence[HistoryRun], changes: Sequence[ChangeJson]) -> str:
    latest = f"The latest run's failure rate is {percent(runs[-1]['failure_rate'])}."
    if len(runs) == 1:
        return f"One run can't show a change. {latest}"
    suite = [change for change in changes if change["case"] is None]
    cases = len({change["case"] for change in changes} - {None})
    found = []
    if suite:
        times = "once" if len(suite) == 1 else f"{len(suite)} times"
        found.append(
            f"the failure rate changed {'gradually' if suite[0]['kind'] == 'slide' else times}"
        )
    if cases:
        found.append(f"{plural(cases, 'case')} changed alone")
    what = listing(found) or "no change in the failure rate stands out from chance"
    return f"In {plural(len(runs), 'run')}, {what}. {latest}"


def _notices(entries: Sequence[HistoryEntry], trend: Trend) -> Iterator[Notice]:
    if trend.extra_spread:
        yield Notice(
            "extra_variation",
            "The runs vary more than their trials explain, by about "
            f"{trend.extra_spread * 100:.1f} points from run to run. Something differs from day "
            "to day, such as the provider's load. A gate against a stored baseline will then fail "
            "by chance more often than 5% of the time, so run both versions together, as variants.",
        )
    undated = [clip(entry["path"], 60) for entry in entries if not moment(entry["started_at"])]
    if undated and len(entries) > 1:
        yield Notice(
            "undated_runs",
            f"No date is recorded in {listing(undated, 3)}, so the runs stand in the order that "
            "they were given, and a folder's files in order of name.",
        )
    if partial := [clip(entry["path"], 60) for entry in entries if entry["incomplete"]]:
        yield Notice("incomplete", f"Only some of the planned trials ran in {listing(partial, 3)}.")
    names = list(dict.fromkeys(e["setup"].get("experiment_id") for e in entries))
    if len(named := [f"`{clip(str(name), 60)}`" for name in names if name]) > 1:
        yield Notice(
            "experiments_differ",
            f"These runs are of different experiments: {listing(named)}. Cases with one id were "
            "taken for the same case. To follow one, give --experiment ID.",
        )
