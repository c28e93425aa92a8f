"""What `remeasure` and `calibrate` found, for the terminal."""

from __future__ import annotations

from rich.console import Console
from rich.text import Text

from failrate.analysis.shapes.judges import (
    CalibrationJson,
    Disagreement,
    StudiedRate,
    StudyJson,
    UnstableCase,
)
from failrate.report.terminal.layout import (
    brief,
    print_command,
    print_hanging,
    print_table,
    print_warning,
)
from failrate.report.words import judge as words
from failrate.report.words.summary import failed_of
from failrate.text import percent, plural

_LISTED = 8


def print_study(console: Console, study: StudyJson) -> None:
    print_hanging(console, "", Text(study["sentence"], "bold"))
    stored = "as the run stored them; give --spec to apply an edited spec"
    print_hanging(console, "Checks: ", study["spec"] or stored)
    print_hanging(console, "Failed: ", f"{_rate(study['before'])}, now {_rate(study['after'])}.")
    if spent := words.spent_words(study):
        print_hanging(console, "Judges used: ", spent)
    _print_changes(console, study)
    if study["repeats"] > 1:
        _print_noise(console, study)
    console.print()
    for warning in study["warnings"]:
        print_warning(console, warning["message"])
    name = study["measurement"]
    print_command(console, "Report on it:", "report", study["run"], "--measurement", name)


def print_calibration(console: Console, calibration: CalibrationJson) -> None:
    print_hanging(console, "", Text(calibration["sentence"], "bold"))
    _print_apart(console, words.confusion_table(calibration))
    _print_apart(console, words.figures_table(calibration))
    print_hanging(console, "", Text(words.CALIBRATION_RANGES, "dim"))
    _print_disagreements(console, calibration["disagreements"])
    if calibration["warnings"]:
        console.print()
    for warning in calibration["warnings"]:
        print_warning(console, warning["message"])


def _rate(counts: StudiedRate) -> str:
    invalid = f", {counts['invalid']:,} invalid" if counts["invalid"] else ""
    rate = percent(counts["failure_rate"])
    return f"{failed_of(counts)} ({rate}{invalid})"


def _print_heading(console: Console, text: str) -> None:
    console.print()
    print_hanging(console, "", Text(text, "bold"))


def _print_apart(console: Console, table: words.Table) -> None:
    console.print()
    print_table(console, *table)


def _print_rest(console: Console, total: int) -> None:
    if total > _LISTED:
        console.print(f"  and {total - _LISTED:,} more; see --json")


def _print_changes(console: Console, study: StudyJson) -> None:
    if study["changed"]:
        _print_heading(console, "Verdicts that changed")
    for change in study["changed"][:_LISTED]:
        before, after = change["before"], change["after"]
        move = f"{words.VERDICTS[before['failure']]} -> {words.VERDICTS[after['failure']]}"
        why = after["reason"] or (before["reason"] and f"was: {before['reason']}") or ""
        trial = f"trial {change['trial_id']}, {brief(change['condition_id'], 40)}"
        print_hanging(console, "  ", f"{trial}: {move}  {brief(why, 150)}".rstrip())
    _print_rest(console, sum(study["changes"].values()))


def _print_noise(console: Console, study: StudyJson) -> None:
    if study["score"]:
        _print_heading(console, f"The same outputs, judged {study['repeats']:,} times")
        print_hanging(console, "  ", words.spread_words(study, study["score"]))
    _print_unstable(console, study["unstable_cases"] or [])
    if study["unstable_cases"] and study["votes"]:
        _print_apart(console, words.votes_table(study))
    if study["threshold"]:
        console.print()
        print_hanging(console, "", words.threshold_words(study["threshold"]))
    if (variance := study["variance"]) and variance["total"]:
        _print_apart(console, words.variance_table(variance))
        if variance["unseparated"] and "cases" in variance["unseparated"]["sources"]:
            print_hanging(console, "  ", "Two or more trials of each case would tell those apart.")


def _print_unstable(console: Console, cases: list[UnstableCase]) -> None:
    if cases:
        _print_heading(console, f"{plural(len(cases), 'case')} got both verdicts on one output")
    for case in cases[:_LISTED]:
        print_hanging(console, "  ", f"{brief(case['id'], 60)} {words.unstable_words(case)}")
        for label, reason in (("pass", case["passing_reason"]), ("fail", case["failing_reason"])):
            print_hanging(console, f"    {label}: ", brief(reason or "no reason was given", 220))
    _print_rest(console, len(cases))


def _print_disagreements(console: Console, disagreements: list[Disagreement]) -> None:
    if disagreements:
        _print_heading(console, plural(len(disagreements), "disagreement"))
    for item in disagreements[:_LISTED]:
        trial = f"trial {item['trial_id']}, {brief(item['case_id'], 60)}"
        print_hanging(console, "  ", f"{trial}: labelled {item['label']}, judged {item['verdict']}")
        texts = {"output": item["output"], "reason": item["reason"], "note": item["note"]}
        for label, text in texts.items():
            if text:
                print_hanging(console, f"    {label}: ", brief(text, 100), indent=12)
    _print_rest(console, len(disagreements))
