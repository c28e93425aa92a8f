"""Read a judge's reply. Whatever could be read in two ways is no verdict at all."""

from __future__ import annotations

import json
import re
from typing import Any

from failrate.errors import MeasurementError
from failrate.experiment.case import Verdict
from failrate.jsondata import JsonObject, to_json
from failrate.text import clip

LONGEST_REPLY = 200_000

_VERDICTS = {"pass": True, "fail": False}
_INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufeff]")
_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?</\1>", re.DOTALL)
_FENCE = re.compile(r"(?:```+|~~~+)(?:jsonc?)?", re.IGNORECASE)
_DOUBT = {
    True: re.compile(r"\b(fail\w*|not|no|wrong|incorrect)\b|n['’]t\b", re.IGNORECASE),
    False: re.compile(r"\bpass\w*", re.IGNORECASE),
}


def read_verdict(reply: str, *, shown: str = "") -> Verdict:
    """The verdict in `{"reason": …, "verdict": "pass" | "fail"}`, or a `MeasurementError`.

    Fences, letter case and a leading block of thinking are tolerated. So is prose around the
    object, unless it leans the other way, or the object may be quoted from `shown`, the data
    that the judge was given.
    """
    if len(reply) > LONGEST_REPLY:
        raise MeasurementError(f"the reply is over {LONGEST_REPLY:,} characters")
    text = _INVISIBLE.sub("", reply).strip()
    if "</think>" in text and "<think" not in text and "</think>" not in shown:
        text = f"<think>{text}"  # Some chat templates open the block themselves.
    text = _THINKING.sub("", text).strip()
    if not text:
        raise MeasurementError("the reply is empty")
    if text.startswith("<think"):
        raise MeasurementError("the reply ends before its thinking does")
    answer, prose = _only_object(text)
    verdict = _verdict_in(answer)
    if prose and "verdict" in shown.lower():
        raise MeasurementError("the reply's verdict may be quoted from the evidence")
    if _DOUBT[verdict.passed].search(prose):
        raise MeasurementError("the text around the reply's verdict may contradict it")
    return verdict


def _only_object(text: str) -> tuple[JsonObject, str]:
    """The reply's one JSON object, and the words around it."""
    start = text.find("{")
    if start < 0:
        raise MeasurementError("the reply holds no JSON object")
    try:
        # Not strict, because models write real line breaks inside a reason.
        decoder = json.JSONDecoder(object_pairs_hook=_fold_keys, strict=False)
        answer, end = decoder.raw_decode(text, start)
    except (ValueError, RecursionError):
        raise MeasurementError("the reply's JSON is broken or cut short") from None
    if "{" in text[end:]:
        raise MeasurementError("the reply holds more than one JSON object")
    return answer, _FENCE.sub("", f"{text[:start]} {text[end:]}").strip()


def _fold_keys(pairs: list[tuple[str, Any]]) -> JsonObject:
    folded: JsonObject = {}
    for key, value in pairs:
        name = key.strip().lower()
        if folded.setdefault(name, value) != value and name == "verdict":
            raise MeasurementError("the reply gives two verdicts")
    return folded


def _verdict_in(answer: JsonObject) -> Verdict:
    word, reason = answer.get("verdict"), answer.get("reason")
    if word is None:
        raise MeasurementError("the reply has no verdict")
    passed = _VERDICTS.get(_INVISIBLE.sub("", str(word)).strip().lower())
    if passed is None:
        said = clip(to_json(str(word)), 40)
        raise MeasurementError(f"the reply's verdict is `{said}`, not `pass` or `fail`")
    if not isinstance(reason, str):
        raise MeasurementError("the reply has no reason")
    return Verdict(passed, to_json(reason.strip()))
