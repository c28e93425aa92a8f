"""The keys that the `chat` and `http` blocks share."""

from __future__ import annotations

from pathlib import Path

from pydantic import Field

from failrate.blocks import Model, Text, Where
from failrate.net.network import Connection, parse_proxy, trusted_certificates


class ConnectionSpec(Model):
    headers: dict[str, Text] = Field(
        default_factory=dict, description="Sent with each request. ${NAME} reads a variable."
    )
    retries: int = Field(
        0, ge=0, le=100, description="Tries after a 5xx or a lost connection, before it counts."
    )
    proxy: str | None = Field(None, description="An HTTP proxy, in place of HTTPS_PROXY's.")
    ca_file: str | Path | None = Field(None, description="A PEM file of authorities to trust.")


def build_connection(spec: ConnectionSpec, where: Where) -> Connection:
    # Not through `where.path`: a renewed certificate doesn't make it another experiment.
    ca_file = spec.ca_file and str(where.base / Path(spec.ca_file).expanduser())
    if ca_file:
        with where.at("ca_file"):
            trusted_certificates(ca_file)
    if spec.proxy:
        with where.at("proxy"):
            parse_proxy(spec.proxy)
    return Connection(spec.retries, spec.proxy, ca_file or None)


def build_headers(spec: ConnectionSpec, where: Where) -> dict[str, str]:
    return {name: where.at("headers", name).text(value) for name, value in spec.headers.items()}
