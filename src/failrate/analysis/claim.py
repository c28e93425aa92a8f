"""One sentence that says what was seen, and no more than the experiment can support."""

from __future__ import annotations

from failrate.jsondata import JsonObject
from failrate.text import clip, percent, plural

_POPULATIONS = {
    "regression": ("a regression set", "which doesn't tell how often it fails in production"),
    "benchmark": ("a benchmark", "which doesn't tell how often it fails on your own tasks"),
    "stress": ("a stress set", "which doesn't tell how often it fails in normal use"),
    "production_sample": ("a production sample", "which speaks only for traffic like that sample"),
}
_UNSTATED = ("an unstated population", "which speaks only for what was tested")


def bounded_claim(summary: JsonObject) -> str:
    """The claim for a summary that holds everything else."""
    opening = f"In experiment {clip(summary['experiment_id'], 200)}"
    if summary["stopped_early"]:
        opening += ", which stopped early"
    elif summary["incomplete"]:
        opening += ", which is incomplete"
    trials, states = summary["trials"], summary["case_states"]
    population, bound = _POPULATIONS.get(summary["population"]["kind"], _UNSTATED)
    plain = "unperturbed " if summary["perturbations"] else ""
    if not trials["valid"]:
        return (
            f"{opening}, no {plain}trial from {population} was valid ({trials['attempted']:,} "
            "attempted), so nothing can be said about how often the system fails."
        )
    invalid = f"; {trials['invalid']:,} invalid left out" if trials["invalid"] else ""
    measured = len(summary["cases"]) - states["unmeasured"]
    cases = plural(len(summary["cases"]), "case")
    return (
        f"{opening}, the system failed {trials['failed']:,} of "
        f"{plural(trials['valid'], f'valid {plain}trial')} ({percent(summary['failure_rate'])}"
        f"{invalid}) on {f'{measured:,} of ' if states['unmeasured'] else ''}{cases} from "
        f"{population}, {bound}."
    )
