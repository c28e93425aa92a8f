"""What `remeasure` found, for the terminal."""

from __future__ import annotations

from collections.abc import Callable

from rich.console import Console
from rich.text import Text

from failrate.jsondata import JsonObject
from failrate.report.layout import brief, print_command, print_hanging, print_table, print_warning
from failrate.report.release_words import money
from failrate.text import listing, percent, plural

_LISTED = 8
_HINTS = {
    "ambiguous_rubric": "near an even split, so the rubric may be ambiguous; reword it",
    "rare_flip": "a rare flip, which votes would remove",
    "too_few_repeats": "too few repeats to say why",
}
_VERDICTS = {True: "fail", False: "pass", None: "invalid"}


def print_study(console: Console, study: JsonObject) -> None:
    print_hanging(console, "", Text(study["sentence"], "bold"))
    stored = "as the run stored them; give --spec to apply an edited spec"
    print_hanging(console, "Checks: ", study["spec"] or stored)
    print_hanging(console, "Failed: ", f"{_rate(study['before'])}, now {_rate(study['after'])}.")
    if spent := _spent(study["usage"], study["currency"]):
        print_hanging(console, "Judges used: ", spent)
    _print_changes(console, study)
    if study["repeats"] > 1:
        _print_spread(console, study)
        _print_unstable(console, study["unstable_cases"])
        if study["unstable_cases"] and study["votes"]:
            _print_votes(console, study)
        _print_threshold(console, study["threshold"])
        _print_variance(console, study["variance"])
    console.print()
    for warning in study["warnings"]:
        print_warning(console, warning["message"])
    name = study["measurement"]
    print_command(console, "Report on it:", "report", study["run"], "--measurement", name)


def _rate(counts: JsonObject) -> str:
    invalid = f", {counts['invalid']:,} invalid" if counts["invalid"] else ""
    return (
        f"{counts['failed']:,} of {counts['valid']:,} ({percent(counts['failure_rate'])}{invalid})"
    )


def _spent(usage: JsonObject, currency: str) -> str:
    parts = [plural(round(usage["requests"]), "request")] if usage.get("requests") else []
    if tokens := _tokens(usage):
        parts.append(plural(tokens, "token"))
    if usage.get("cost") is not None:
        parts.append(money(usage["cost"], currency))
    return ", ".join(parts)


def _tokens(usage: JsonObject) -> int:
    return round(sum(float(usage.get(key) or 0) for key in ("input_tokens", "output_tokens")))


def _heading(console: Console, text: str) -> None:
    console.print()
    print_hanging(console, "", Text(text, "bold"))


def _print_rest(console: Console, total: int) -> None:
    if total > _LISTED:
        console.print(f"  and {total - _LISTED:,} more; --json lists them")


def _print_changes(console: Console, study: JsonObject) -> None:
    if study["changed"]:
        _heading(console, "Verdicts that changed")
    for change in study["changed"][:_LISTED]:
        before, after = change["before"], change["after"]
        move = f"{_VERDICTS[before['failure']]} -> {_VERDICTS[after['failure']]}"
        why = after["reason"] or (before["reason"] and f"was: {before['reason']}") or ""
        trial = f"trial {change['trial_id']}, {brief(change['condition_id'], 40)}"
        print_hanging(console, "  ", f"{trial}: {move}  {brief(why, 150)}".rstrip())
    _print_rest(console, sum(study["changes"].values()))


def _print_spread(console: Console, study: JsonObject) -> None:
    if score := study["score"]:
        _heading(console, f"The same outputs, judged {study['repeats']:,} times")
        if study["unstable_cases"]:
            words = (
                f"The success rate ran from {percent(score['min'])} to {percent(score['max'])}: "
                f"mean {percent(score['mean'])}, standard deviation {_points(score['sd'])} points."
            )
        else:
            words = (
                f"No verdict moved: the success rate was {percent(score['mean'])} every time. "
                "A steady judge can still be wrong, which `failrate calibrate` tests."
            )
        print_hanging(console, "  ", words)


def _points(share: float) -> str:
    return f"{share * 100:.2f}"


def _print_unstable(console: Console, cases: list[JsonObject]) -> None:
    if cases:
        _heading(console, f"{plural(len(cases), 'case')} got both verdicts on one output")
    for case in cases[:_LISTED]:
        counts = f"passed {case['passed']:,} of {case['judgings']:,}"
        print_hanging(console, "  ", f"{brief(case['id'], 60)} {counts}: {_HINTS[case['hint']]}")
        for label, key in (("    pass: ", "passing_reason"), ("    fail: ", "failing_reason")):
            print_hanging(console, label, brief(case[key] or "no reason was given", 220))
    _print_rest(console, len(cases))


def _print_votes(console: Console, study: JsonObject) -> None:
    columns: dict[str, Callable[[JsonObject], object]] = {
        "success": lambda row: percent(row["score"]),
        "sd, points": lambda row: _points(row["sd"]),
        "flips": lambda row: f"{row['expected_flips']:.2f}",
        "rejected": lambda row: study["threshold"] and percent(row["false_rejection_rate"]),
        "calls": lambda row: row["calls"] and f"{row['calls']:,}",
        "tokens": lambda row: _tokens(row) and f"{_tokens(row):,}",
        "cost": lambda row: row["cost"] and money(row["cost"], study["currency"]),
    }
    shown = {head: cell for head, cell in columns.items() if cell(study["votes"][0])}
    rows = [
        [plural(row["votes"], "vote"), *(str(cell(row)) for cell in shown.values())]
        for row in study["votes"]
    ]
    console.print()
    print_table(console, ["A run judged by", *shown], rows)


def _print_threshold(console: Console, threshold: JsonObject | None) -> None:
    if threshold is None:
        return
    why = "it is above their mean" if threshold["above_mean"] else "on the judge's noise alone"
    console.print()
    print_hanging(
        console,
        "",
        f"A threshold of {percent(threshold['value'])} would reject these outputs "
        f"{percent(threshold['false_rejection_rate'])} of the time{':' * threshold['above_mean']} "
        f"{why}. One of {percent(threshold['highest_safe'])} would do so at most 5% of the time.",
    )


def _print_variance(console: Console, variance: JsonObject | None) -> None:
    if not variance or not variance["total"]:
        return
    parts = [variance[name] for name in ("judge", "system", "unseparated", "cases")]
    rows = [
        [listing(part["sources"]), percent(part["share"]), _points(part["sd"]), part["remedy"]]
        for part in filter(None, parts)
    ]
    console.print()
    print_table(console, ["The score's noise comes from", "share", "sd, points", "remedy"], rows)
    if variance["unseparated"] and "cases" in variance["unseparated"]["sources"]:
        print_hanging(console, "  ", "Two or more trials of each case would tell those two apart.")
