"""The `http` block: a web service as the system under test."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from failrate.blocks import Where
from failrate.experiment.parts import System
from failrate.jsondata import to_json
from failrate.spec.connection import ConnectionSpec, build_connection, build_headers

Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value),
]


class HttpSpec(ConnectionSpec):
    url: str = Field(description="It may hold ${NAME} and, after the host, {{ input.name }}.")
    method: Method = "POST"
    body: Any = Field(None, description="A template. By default, the input as JSON.")
    output: str | None = Field(None, description="A JMESPath into the reply.")
    accept: list[Annotated[int, Field(ge=300, le=599)]] = Field(
        default_factory=list, description="Statuses other than 2xx that are answers, not errors."
    )


def build_http(raw: object, where: Where) -> System:
    import jmespath

    from failrate.net.request_template import HeadersTemplate, UrlTemplate
    from failrate.systems.http import HttpSettings, HttpSystem

    spec = where.parse(HttpSpec, {"url": raw} if isinstance(raw, str) else raw)
    headers = build_headers(spec, where)
    with where.at("url"):
        UrlTemplate(spec.url)
    with where.at("headers"):
        HeadersTemplate(headers)
    try:
        jmespath.compile(spec.output or "@")
    except ValueError:
        cause = f"`{spec.output}` is not a JMESPath expression."
        raise where.at("output").error(cause, "Write a path such as choices[0].text.") from None
    has_default_body = "body" not in spec.model_fields_set and spec.method != "GET"
    settings = HttpSettings(
        url=spec.url,
        method=spec.method,
        headers=headers,
        body="{{ input }}" if has_default_body else to_json(spec.body),
        output=spec.output,
        accept=frozenset(spec.accept),
        connection=build_connection(spec, where),
    )
    with where.at("body"):
        return HttpSystem(settings)
