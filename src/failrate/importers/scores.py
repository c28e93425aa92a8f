"""Score handling: which scorer decides, and which scores are passes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

from failrate.errors import BadInput
from failrate.files.tables.cells import is_blank, read_number, read_truth
from failrate.jsondata import Json, JsonObject, as_text
from failrate.text import clip, listing

_TOLERANCE = 1e-6


def read_score(value: Json, path: Path, what: str) -> float | None:
    """A score as a number, and None where there is none."""
    if is_blank(value):
        return None
    number = read_number(value)
    truth = read_truth(value) if number is None else number
    if truth is None:
        cause = f"{what} is `{clip(as_text(value), 40)}`, neither a pass, a failure nor a number."
        raise BadInput(cause, "Correct it, or choose another score with --scorer.", file=path)
    return float(truth)


def fails(score: float, threshold: float | None, path: Path, what: str) -> bool:
    """Without a threshold, only 0 and 1 say by themselves whether the trial passed."""
    if threshold is not None:
        return score < threshold
    if score not in (0, 1):
        raise BadInput(
            f"{what} is {score:g}, a score that doesn't say whether the trial passed.",
            "Give the lowest passing score with --threshold.",
            file=path,
        )
    return score == 0


def misses_reward(reward: float, threshold: float | None) -> bool:
    """For benchmarks that define success as the full reward of 1."""
    return reward < (1 - _TOLERANCE if threshold is None else threshold)


def scored(
    name: str, score: float | None, failed: bool | None, reason: str | None = None
) -> JsonObject:
    """A record's check, for one of a tool's scorers. `failed` is None if it gave no verdict."""
    check: JsonObject = {"name": name, "passed": None if failed is None else not failed}
    if score is not None:
        check["score"] = float(score)
        reason = reason or f"scored {score:g}"
    return {**check, "reason": None if failed is False else reason}


def rewarded(
    score: float | None,
    failed: bool | None,
    reason: str | None = None,
    *,
    crashed: bool = False,
    name: str = "reward",
) -> list[JsonObject]:
    """The checks of a trial that one score decides. A crash gives its own reason."""
    if score is None or failed is None:
        return []
    return [scored(name, score, failed, None if crashed else reason)]


def undeciding(name: str, score: float) -> JsonObject:
    """A check for a score that has no threshold, and so can't fail a trial."""
    reason = f"scored {score:g}, with no threshold"
    return {"name": name, "passed": True, "score": float(score), "reason": reason}


def verdict_of(checks: Sequence[JsonObject]) -> tuple[bool | None, str | None]:
    """Whether a trial that must pass all these checks failed, and why.

    One check that failed is enough, even if another gave no verdict.
    """
    for passed in (False, None):
        if check := next((check for check in checks if check["passed"] is passed), None):
            reason = ": ".join(filter(None, [check["name"], check["reason"]]))
            return (None if passed is None else True), reason
    return (False, None) if checks else (None, "nothing scored it")


def choose_scorer(names: Collection[str], wanted: str | None, path: Path) -> str | None:
    """The scorer that decides. `wanted` may be the last part of a name such as `rubric.tone`."""
    choices = listing([f"`{clip(name, 40)}`" for name in names], 12)
    if wanted is None:
        if len(names) > 1:
            cause = f"it has several scorers: {choices}."
            raise BadInput(cause, "Choose the one that decides with --scorer.", file=path)
        return next(iter(names), None)
    if wanted in names or not names:
        return wanted
    close = [
        name for name in names if wanted.lower() in (name.lower(), *name.lower().split(".", 1))
    ]
    if len(close) != 1:
        raise BadInput(f"it has no scorer `{wanted}`.", f"Give --scorer {choices}.", file=path)
    return close[0]
