"""The sentences of `replay` and `explain`."""

from __future__ import annotations

from failrate.analysis.shapes.replay import (
    Amount,
    Count,
    DifferenceJson,
    ExplanationJson,
    Forecast,
    ReplayJson,
)
from failrate.report.words.release import money
from failrate.text import duration, plural

RATE_HEADS = ("Replayed up to", "Failed", "Failure rate", "95% range")
_WHOSE = {"system": "model call", "judge": "the judge's call", "user": "the simulated user's call"}
_NEXT = {
    "step": "That call raised the failure rate. It may not be the only cause.",
    "no_step": "The cause may be spread over several calls, or lie in a tool or a judge that is "
    "random. More --max-trials can find a smaller rise.",
    "always_fails": "Look at the prompt, the tools and the check, not at one reply.",
    "not_held": "Each request up to a step must be the same every time. Look for a tool whose "
    "result varies, state that the reset misses, or code that has changed since the run.",
    "not_reproduced": "The code or a check has changed since the run, or a tool is random.",
    "limit": "Raise the limit, and run it again.",
}


def replay_sentence(replay: ReplayJson) -> str:
    trial, recorded = f"Trial {replay['trial']}", replay["recorded"]["failure"]
    if replay["stopped"] and (difference := replay["difference"]):
        return f"{trial} diverged at {_call(difference)}, so it has no verdict."
    if replay["failure"] is None:
        return f"{trial} couldn't be measured{' again' * (recorded is None)}."
    ended = "failed" if replay["failure"] else "passed"
    if replay["reproduced"]:
        return f"{trial} {ended} again: it was reproduced."
    if recorded == replay["failure"]:
        return f"{trial} failed again, but in another way."
    before = {True: "failed", False: "passed", None: "was invalid"}[recorded]
    return f"{trial} {ended} this time. In the run it {before}."


def calls_line(replay: ReplayJson) -> str:
    unused = (
        replay["unused"] and not replay["stopped"] and f", {replay['unused']:,} recorded unused"
    )
    return f"{replay['replayed']:,} replayed, {replay['live']:,} live{unused or ''}"


def _call(difference: DifferenceJson) -> str:
    return f"{_WHOSE[difference['by']]} {difference['call']}"


def difference_heading(difference: DifferenceJson) -> str:
    if difference["where"] == "the whole request":
        return f"The recording ends before {_call(difference)}."
    return f"The request of {_call(difference)} first differs in {difference['where']}."


def difference_sides(difference: DifferenceJson) -> list[tuple[str, str]]:
    sides = ("Recorded", difference["recorded"]), ("Now", difference["sent"])
    return [(name, "(nothing)" if text is None else text or '""') for name, text in sides]


def ignore_setting(difference: DifferenceJson) -> str | None:
    """The line for the spec that would make the two requests match."""
    patterns = ", ".join(f"'{pattern}'" for pattern in difference["ignore"])
    return f"replay: {{ignore: [{patterns}]}}" if patterns else None


IGNORE_LEAD = "If that value changes on each run, add this to the spec, or extend its list:"


def difference_lines(difference: DifferenceJson | None) -> list[str]:
    if difference is None:
        return []
    lines = [difference_heading(difference)]
    lines += [f"{name}: {text}" for name, text in difference_sides(difference)]
    setting = ignore_setting(difference)
    return [*lines, IGNORE_LEAD, setting] if setting else lines


def explanation_sentence(found: ExplanationJson, reach: int, limit: str | None) -> str:
    """`reach` is how many replies can be replayed, and `limit` the one that was reached."""
    trial, before, after = f"trial {found['trial']}", found["before"], found["after"]
    match found["outcome"]:
        case "step":
            return (
                f"Model call {found['step']} of {found['steps']} decided {trial}: it raised the "
                f"failure rate from {_rate(before)} to {_rate(after)}, {_p(found)}."
            )
        case "always_fails":
            return (
                f"The case always fails, so no one step decided {trial}: with no reply replayed, "
                f"all {found['rates'][0]['trials']} trials failed."
            )
        case "not_held":
            earlier = " No step before it was shown to decide." * bool(found["p_value"])
            return (
                f"The first steps of {trial} can't be held fixed: when it runs again, model "
                f"call {reach + 1} isn't always the recorded one.{earlier}"
            )
        case "not_reproduced":
            return (
                f"No model call decided {trial}: with every reply replayed, it passed "
                f"{plural(found['trials'], 'time')} out of {found['trials']}."
            )
        case "limit":
            return f"No step was found for {trial} before the search had to stop: {limit}."
    if found["p_value"] is None:
        return f"No one step was shown to decide {trial}: too few trials could be run."
    return (
        f"No one step was shown to decide {trial}. At the likeliest, model call {found['tested']}, "
        f"the failure rate went from {_rate(before)} to {_rate(after)}, {_p(found)}."
    )


def advice(found: ExplanationJson) -> str:
    return _NEXT[found["outcome"]]


def _rate(count: Count) -> str:
    return f"{count['failed'] / count['trials']:.0%} ({count['failed']} of {count['trials']})"


def _p(found: ExplanationJson) -> str:
    p_value = found["p_value"] or 0.0
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def rate_rows(found: ExplanationJson) -> list[list[str]]:
    return [
        [
            f"call {rate['held']}" if rate["held"] else "nothing",
            f"{rate['failed']} of {rate['trials']}",
            f"{rate['failed'] / rate['trials']:.0%}",
            " to ".join(f"{end:.0%}" for end in rate["interval"]),
        ]
        for rate in found["rates"]
    ]


def amount_words(amount: Amount, currency: str) -> str:
    parts = [plural(amount["trials"], "trial"), plural(amount["calls"], "live model call")]
    if amount["tokens"] is not None:
        parts.append(plural(amount["tokens"], "token"))
    if amount["cost"] is not None:
        parts.append(money(amount["cost"], currency))
    return ", ".join([*parts, duration(amount["seconds"])])


def forecast_lines(forecast: Forecast, currency: str) -> list[str]:
    return [
        f"Likely cost: about {amount_words(forecast['likely'], currency)}.",
        f"If it needs every trial: up to about {amount_words(forecast['most'], currency)}.",
    ]
