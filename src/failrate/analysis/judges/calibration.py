"""Compare a source's verdicts with labels, and correct its failure rate for the judge's errors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from failrate.analysis.counts import trial_number
from failrate.analysis.shapes.judges import CalibrationJson, Disagreement, FigureJson
from failrate.errors import BadInput
from failrate.jsondata import as_text
from failrate.records import FORMAT, Notice, Record, Source
from failrate.stats.intervals import clopper_pearson
from failrate.stats.judges import Confusion, Figure, corrected_rate, kappa, proportion
from failrate.text import clip, percent, plural

_LONGEST_TEXT = 500
_CELLS = {
    (True, True): "true_positive",
    (True, False): "false_negative",
    (False, True): "false_positive",
    (False, False): "true_negative",
}


@dataclass(frozen=True)
class Label:
    """What one trial's verdict should have been."""

    failure: bool
    note: str | None


def was_judged(record: Record) -> bool:
    """Whether the checks decided this trial, and it counts towards the failure rate."""
    return record.valid and record.perturbation_id is None and not record.crashed


def calibrate_source(source: Source, labels: Mapping[int, Label]) -> CalibrationJson:
    """The JSON of `calibrate`. `labels` are by trial number, and a failure is the positive."""
    cells: Counter[str] = Counter()
    trials: Counter[str] = Counter()
    disagreements = []
    for position, record in enumerate(source.read(), 1):
        if not was_judged(record):
            trials["crashed"] += record.valid and record.perturbation_id is None
            continue
        trials["judged"] += 1
        trials["failed"] += bool(record.failed)
        number = trial_number(record, position)
        if (label := labels.get(number)) is not None:
            cells[_CELLS[label.failure, bool(record.failed)]] += 1
            if label.failure != record.failed:
                disagreements.append(_disagreement(number, record, label))
    table = Confusion(*(cells[name] for name in _CELLS.values()))
    if not table.total:
        raise BadInput(
            "none of the labelled trials has a verdict from the checks.",
            "Label the trials that `failrate export --what labels` draws.",
            file=source.path,
        )
    failures, valid = trials["failed"] + trials["crashed"], trials["judged"] + trials["crashed"]
    corrected = corrected_rate(table, trials["failed"], trials["judged"], trials["crashed"])
    refused = None if corrected else _why_refused(table)
    notices = [*source.notices, *_notices(table, len(labels), trials, corrected)]
    return {
        "format": FORMAT,
        "experiment_id": source.experiment_id,
        "run": source.path,
        "measurement": source.manifest.get("measurement"),
        "sentence": _sentence(failures / valid, corrected, refused),
        "trials": {"valid": valid, "failed": failures, "crashed": trials["crashed"]},
        "labelled": table.total,
        "positive": "failure",
        "confusion": {
            "true_positive": cells["true_positive"],
            "false_negative": cells["false_negative"],
            "false_positive": cells["false_positive"],
            "true_negative": cells["true_negative"],
        },
        "sensitivity": _figure(table.sensitivity),
        "specificity": _figure(table.specificity),
        "agreement": _figure(table.agreement),
        "kappa": _figure(kappa(table)),
        "observed_failure_rate": _figure(proportion(failures, valid)),
        "corrected_failure_rate": _figure(corrected),
        "refused": refused,
        "disagreements": disagreements,
        "warnings": [notice.to_dict() for notice in notices],
    }


def _figure(estimate: Figure | None) -> FigureJson | None:
    if estimate is None:
        return None
    return {"estimate": estimate.value, "interval": list(estimate.interval)}


def _disagreement(number: int, record: Record, label: Label) -> Disagreement:
    reasons = (check.get("reason") for check in record.checks)
    reason = record.reason or "; ".join(filter(None, reasons))
    output = record.evidence.get("output")
    return {
        "trial_id": number,
        "case_id": record.case_id,
        "label": "fail" if label.failure else "pass",
        "verdict": "fail" if record.failed else "pass",
        "reason": clip(reason, _LONGEST_TEXT) or None,
        "note": label.note,
        "output": None if output is None else clip(as_text(output), _LONGEST_TEXT),
    }


def _why_refused(table: Confusion) -> str:
    sensitivity, specificity = table.sensitivity, table.specificity
    if sensitivity is None or specificity is None:
        absent = "fail" if sensitivity is None else "pass"
        return f"no trial is labelled {absent}, so the judge can't be told from chance"
    worse = sensitivity.value + specificity.value - 1 < -(sensitivity.above + specificity.above)
    if worse:
        return "the judge does worse than chance, so check that pass and fail aren't swapped"
    return f"on {plural(table.total, 'label')} the judge can't be told from chance"


def _sentence(observed: float, corrected: Figure | None, refused: str | None) -> str:
    if corrected is None:
        return f"No corrected failure rate: {refused}."
    low, high = map(percent, corrected.interval)
    return (
        f"Corrected for the judge's errors, the failure rate is {percent(corrected.value)} "
        f"(95% interval {low} to {high}), against {percent(observed)} as judged."
    )


def _notices(
    table: Confusion, labels: int, trials: Counter[str], corrected: Figure | None
) -> Iterator[Notice]:
    if unused := labels - table.total:
        yield Notice(
            "labels_unused",
            f"Left out: {plural(unused, 'label')} of invalid, crashed or perturbed trials.",
        )
    low, high = clopper_pearson(table.caught + table.false_alarms, table.total, 0.001)
    if not low <= trials["failed"] / trials["judged"] <= high:
        share = percent((table.caught + table.false_alarms) / table.total)
        yield Notice(
            "labels_not_random",
            f"The judge failed {share} of the labelled trials, but "
            f"{percent(trials['failed'] / trials['judged'])} of all. If trials were picked by "
            "their verdict, these figures are biased: label a random sample.",
        )
    if corrected and corrected.value in (0, 1):
        yield Notice(
            "corrected_at_limit",
            "The judge's errors could explain the whole observed rate: rely on the interval.",
        )
