"""The file itself: its policy, styles, scripts and embedded trials."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

from failrate._version import __version__
from failrate.report.html.markup import Content, Html, join, short, tag
from failrate.report.html.parts import PageData

_ASSETS = Path(__file__).with_name("assets")
_STYLES = ("theme.css", "page.css", "plots.css", "grid.css", "trial.css", "print.css")
_SCRIPTS = (
    *("dom.js", "data.js", "address.js", "steps.js", "details.js", "story.js", "viewer.js"),
    *("filters.js", "grid.js", "main.js"),
)


def document(
    kind: str, title: str, about: Sequence[str | None], body: Content, pages: Sequence[PageData]
) -> str:
    """A whole HTML file. `about` are a few short facts, which go under the title."""
    style, script = _inlined(_STYLES), _inlined(_SCRIPTS)
    title = short(title)
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_policy(style, script)),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", name="color-scheme", content="light dark"),
        tag("title", f"{title} · {kind} · failrate"),
        tag("link", rel="icon", href="data:,"),
        tag("style", style),
    )
    masthead = tag(
        "header.masthead",
        tag("p.kind", tag("strong", "failrate"), f" {kind}"),
        tag("h1", title, title=title),
        tag("p.about", [tag("span", short(fact, 120)) for fact in about if fact]),
    )
    footer = tag("footer", f"Made by failrate {__version__}. This file loads nothing from outside.")
    content = join(masthead, tag("main", body), footer)
    # Bytes, since one emoji would quadruple the size of every copy of the text.
    pieces = [f'<!doctype html>\n<html lang="en">{head}\n<body>{content}\n'.encode()]
    pieces.append(b'<script type="text/plain" id="trials">\n')
    for each in pages:
        for key, data in each.overview.trials.items():
            pieces += (each.anchor(key).encode(), b" ", data, b"\n")
    pieces.append(f"</script>\n{tag('script', script, type='module')}</body></html>\n".encode())
    return b"".join(pieces).decode()


def _inlined(names: Sequence[str]) -> Html:
    return Html("\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in names))


def _policy(style: str, script: str) -> str:
    """Only these two may apply, and even that script may not turn text into markup."""
    return (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
