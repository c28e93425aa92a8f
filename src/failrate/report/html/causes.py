"""Why trials failed, and why some were invalid."""

from __future__ import annotations

from collections.abc import Iterator

from failrate.analysis.shapes.summary import CauseGroup, SummaryJson, blocks_of
from failrate.report.html.markup import Content, Html, short, tag
from failrate.report.html.parts import MOST_FOLDED, PageData, long_list, section
from failrate.report.html.strips import Scale
from failrate.report.words.summary import behaviour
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


def causes(page: PageData) -> Iterator[Html]:
    if page.overview.counts_only:
        return
    found = _groups(page.summary)
    for kind, (title, lead) in _KINDS.items():
        if groups := found[kind]:
            scale = Scale(0, max(group["count"] for _, group in groups))
            every = [group for _, group in groups]
            items = [
                _cause(page, scale, name, group, behaviour(group, every))
                for name, group in groups[:MOST_FOLDED]
            ]
            listed = long_list(f"ul.causes.{kind}", items, _GROUPS_SHOWN, len(groups))
            yield section(title, lead, listed)


def example_trials(summary: SummaryJson) -> list[int]:
    """The numbers of the trials that `causes` links to before its fold."""
    groups = [group for found in _groups(summary).values() for _, group in found[:_GROUPS_SHOWN]]
    return [reason["trials"][0] for group in groups for reason in group["reasons"][:_REASONS_SHOWN]]


def _groups(summary: SummaryJson) -> dict[str, list[tuple[str | None, CauseGroup]]]:
    """Each kind's groups with their perturbations: plain ones first, and then the commonest."""
    found: dict[str, list[tuple[str | None, CauseGroup]]] = {kind: [] for kind in _KINDS}
    for name, block in blocks_of(summary).items():
        found["failures"] += [(name, group) for group in block["failure_groups"]]
        found["invalid_reasons"] += [(name, group) for group in block["invalid_reasons"]]
    for groups in found.values():
        groups.sort(key=lambda each: (each[0] is not None, -each[1]["count"]))
    return found


def _cause(
    page: PageData, scale: Scale, perturbation: str | None, group: CauseGroup, did: str | None
) -> Content:
    listed = group["reasons"][:_REASONS_SHOWN]
    reasons = [
        tag(
            "li",
            tag("span.times", f"{reason['count']:,} × ")
            if reason["count"] != group["count"]
            else None,
            reason["reason"] or "No reason was recorded",
            " ",
            page.link(reason["trials"][0]),
        )
        for reason in listed
    ]
    if others := group["count"] - sum(reason["count"] for reason in listed):
        reasons.append(tag("li", tag("span.times", f"{others:,} × "), "other reasons"))
    under = perturbation and tag("span.badge", f"under {short(perturbation, 60)}")
    return [
        tag(
            "div",
            tag("strong", short(_name(group))),
            " ",
            under,
            did and tag("p", f"The agent {short(did, 400)}."),
            tag("ul.reasons", reasons),
        ),
        tag("span.size", f"{plural(group['count'], 'trial')} in {plural(group['cases'], 'case')}"),
        scale.bar(group["count"]),
    ]


def _name(group: CauseGroup) -> str:
    if "stage" in group:
        return f"Stage: {group['stage']}"
    if group["error"]:
        return f"Error: {group['error']}"
    return f"Check: {group['check']}" if group["check"] else "Recorded as failed"
