"""Why trials failed, and why some were invalid."""

from __future__ import annotations

from collections.abc import Iterator

from failrate.jsondata import JsonObject
from failrate.report.html.data.grid import blocks_of
from failrate.report.html.markup import Html, short, tag
from failrate.report.html.parts import PageData, section, the_rest
from failrate.report.html.strips import Scale
from failrate.report.words.summary import Summary
from failrate.text import plural

_GROUPS_SHOWN = 8
_REASONS_SHOWN = 3
_KINDS = {
    "failures": ("Why trials failed", "A trial that failed several checks counts under each."),
    "invalid_reasons": (
        "Why trials were invalid",
        "The experiment broke, not the system, so these are neither passes nor failures.",
    ),
}


def causes(shown: PageData) -> Iterator[Html]:
    for kind, (title, lead) in _KINDS.items():
        if groups := _groups(shown.summary, kind):
            scale = Scale(0, max(group["count"] for _, group in groups))
            items = [_cause(shown, scale, *each) for each in groups[:_GROUPS_SHOWN]]
            rest = the_rest(len(groups), _GROUPS_SHOWN)
            yield section(title, lead, tag(f"ul.causes.{kind}", items), rest)


def example_trials(summary: Summary) -> list[int]:
    """Those that `causes` links to."""
    groups = [group for kind in _KINDS for _, group in _groups(summary, kind)[:_GROUPS_SHOWN]]
    return [reason["trials"][0] for group in groups for reason in group["reasons"][:_REASONS_SHOWN]]


def _groups(summary: Summary, kind: str) -> list[tuple[str | None, JsonObject]]:
    """The plain conditions' groups, then the perturbed ones', the commonest first."""
    found = [(name, group) for name, block in blocks_of(summary).items() for group in block[kind]]
    return sorted(found, key=lambda each: (each[0] is not None, -each[1]["count"]))


def _cause(shown: PageData, scale: Scale, perturbation: str | None, group: JsonObject) -> Html:
    listed = group["reasons"][:_REASONS_SHOWN]
    reasons = [
        tag(
            "li",
            reason["count"] != group["count"] and tag("span.times", f"{reason['count']:,} × "),
            reason["reason"] or "No reason was recorded",
            " ",
            shown.link(reason["trials"][0]),
        )
        for reason in listed
    ]
    if others := group["count"] - sum(reason["count"] for reason in listed):
        reasons.append(tag("li", tag("span.times", f"{others:,} × "), "other reasons"))
    under = perturbation and tag("span.badge", f"under {short(perturbation, 60)}")
    return tag(
        "li",
        tag("div", tag("strong", short(_name(group))), " ", under, tag("ul.reasons", reasons)),
        tag("span.size", f"{plural(group['count'], 'trial')} in {plural(group['cases'], 'case')}"),
        scale.bar(group["count"]),
    )


def _name(group: JsonObject) -> str:
    if "stage" in group:
        return f"Stage: {group['stage']}"
    if group["error"]:
        return f"Error: {group['error']}"
    return f"Check: {group['check']}" if group["check"] else "Recorded as failed"
