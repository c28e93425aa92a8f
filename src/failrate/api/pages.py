"""Self-contained HTML pages."""

from __future__ import annotations

import html
from collections.abc import Mapping, Sequence
from typing import Any

from failrate.jsondata import pretty
from failrate.records import Source


def run_page(
    sources: Sequence[Source], summary: Mapping[str, Any], decision: Mapping[str, Any] | None = None
) -> str:
    headline = html.escape((decision or {}).get("sentence") or summary.get("claim") or "")
    figures = html.escape(pretty(dict(summary)).decode())
    return f'<!doctype html><meta charset="utf-8"><h1>{headline}</h1><pre>{figures}</pre>'
