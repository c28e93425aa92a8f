"""Templates for a request's URL, headers and body, which escape a case's text for each place."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Mapping
from urllib.parse import quote, urlencode

from failrate.errors import BadInput
from failrate.experiment.templates import Names, Template, is_template
from failrate.jsondata import Json, as_text, dump_json, load_json
from failrate.net.network import check_header, encode_url, parse_url
from failrate.net.variables import expand, protect_named, protect_url

_EXPRESSION = re.compile(r"(\{\{.*?\}\})", re.DOTALL)
_ENCODED_BY_HAND = re.compile(r"\|\s*urlencode\s*(?=\}\}$)")
_ORIGIN = re.compile(r"\w+://[^/?#]*")


class _Line:
    """Text in which `${NAME}` and `{{ ... }}` are both filled, and neither inside the other."""

    def __init__(self, written: str, *, in_url: bool = False) -> None:
        pieces = _EXPRESSION.split(written.strip())
        if any(is_template(text) for text in pieces[::2]):
            raise BadInput(
                "an address or a header can hold only whole {{ ... }} expressions.",
                "Close the braces, and write a choice as {{ a if test else b }}.",
            )
        self.texts = [expand(text, in_url=in_url) for text in pieces[::2]]
        self.values = [
            Template(_ENCODED_BY_HAND.sub("", text) if in_url else text) for text in pieces[1::2]
        ]

    def fill(self, names: Names, escape: Callable[[str], str] = str) -> str:
        filled = (escape(as_text(value.render(**names))) for value in self.values)
        return self.texts[0] + "".join(map(str.__add__, filled, self.texts[1:]))


class UrlTemplate:
    def __init__(self, written: str) -> None:
        protect_url(written)
        self._line = line = _Line(written, in_url=True)
        start = line.texts[0]
        origin = _ORIGIN.match(start)
        if line.values and (not start or (origin and origin.end() == len(start))):
            raise BadInput(
                "a template can't choose the server, since keys are sent there.",
                "Write the host out or as ${NAME}, and keep {{ ... }} after the first / or ?.",
            )
        self.server = parse_url(written, start)
        assert origin is not None
        target = start[origin.end() :]
        line.texts[0] = target if target.startswith("/") else f"/{target}"
        line.texts[-1] = line.texts[-1].partition("#")[0]
        line.texts = [encode_url(text) for text in line.texts]

    def target(self, names: Names) -> str:
        """The path and the query."""
        return self._line.fill(names, _escape_in_url)


def _escape_in_url(value: str) -> str:
    return value.replace(".", "%2E") if value in (".", "..") else quote(value, safe="")


class HeadersTemplate:
    def __init__(self, written: Mapping[str, str]) -> None:
        protect_named(written)
        self._lines = {name: _Line(value) for name, value in written.items()}
        for name, line in self._lines.items():
            check_header(name, "-".join(line.texts))

    def fill(self, names: Names) -> dict[str, str]:
        return {name: check_header(name, line.fill(names)) for name, line in self._lines.items()}


class BodyTemplate:
    """The template of a request's body. The content type decides how its value is encoded."""

    def __init__(self, written: Json, content_type: str) -> None:
        protect_named(written)
        self._is_json = "json" in content_type.lower()
        self._is_form = "x-www-form-urlencoded" in content_type.lower()
        if self._is_json and isinstance(written, str) and re.match(r"\s*(\[|\{\s*\")", written):
            # JSON typed as one string. Filled in as text, a quote in the case would break it.
            self._is_json = False
            with contextlib.suppress(ValueError):
                written, self._is_json = load_json(written), True
            if not self._is_json and "tojson" not in written:
                raise BadInput("the body is not valid JSON.", "Write it as a YAML mapping.")
        elif self._is_form and is_template(written) and not _EXPRESSION.fullmatch(written):
            raise BadInput(
                "a form written as one string would not escape the case's text.",
                "Write its fields as a YAML mapping.",
            )
        self._template = Template(written)

    def fill(self, names: Names) -> bytes:
        value = self._template.render(**names)
        if self._is_json:
            return dump_json(value)
        if self._is_form and isinstance(value, dict):
            value = urlencode({name: as_text(item) for name, item in value.items()})
        return as_text(value).encode()
