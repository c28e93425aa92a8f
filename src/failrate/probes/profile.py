"""Turn measurements into the scaffolding that an agent framework should put around a model."""

from __future__ import annotations

from collections.abc import Mapping

from failrate.analysis.shapes.probe import ContextJson, DimensionScore, Profile, Quantization

# On the lower end of a score's interval, so that thin evidence earns no trust.
_STRONG_FROM = 0.65
_FAIR_FROM = 0.35
_LEVELS = {"weak": "heavy", "fair": "moderate", "strong": "light"}
_MAX_TOOLS = {"weak": 1, "fair": 5, "strong": None}

_ASSUMED_CONTEXT = 2048
_ROOMY_CONTEXT = 16384


def build_profile(
    dimensions: Mapping[str, DimensionScore], context: ContextJson, quantization: Quantization
) -> Profile:
    """The `profile` block. docs/probing.md states this rule, so change the two together."""
    ratings = {name: _rating(score) for name, score in dimensions.items()}
    usable = context["effective"]
    level = next(level for rating, level in _LEVELS.items() if rating in ratings.values())
    return {
        "scores": {name: score["score"] for name, score in dimensions.items()},
        "ratings": ratings,
        "usable_context": usable,
        "scaffolding": {
            "level": "heavy" if usable == 0 else level,
            "max_tools": _MAX_TOOLS[ratings["tool_call"]],
            "retry_missing_calls": ratings["tool_call"] != "strong",
            "confirm_actions": ratings["tool_call"] == "weak",
            "repair_arguments": ratings["schema"] != "strong",
            "constrain_decoding": ratings["schema"] == "weak",
            "repeat_instructions": ratings["instruction"] != "strong",
            "enforce_rules_in_code": ratings["instruction"] == "weak",
            "context_budget": _context_budget(context),
            "compact_history": usable is None or usable < _ROOMY_CONTEXT,
        },
        "cautions": [] if quantization["status"] == "meets" else [quantization["reason"]],
    }


def _rating(score: DimensionScore) -> str:
    lower = score["interval"][0]
    return "strong" if lower >= _STRONG_FROM else "fair" if lower >= _FAIR_FROM else "weak"


def _context_budget(context: ContextJson) -> int:
    """An advertised window is only a claim, so it can lower the budget but never raise it."""
    if context["effective"] is not None:
        return context["effective"]
    return min(_ASSUMED_CONTEXT, context["advertised"] or _ASSUMED_CONTEXT)
