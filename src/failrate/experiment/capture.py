"""The `capture` key as a design holds it, and how one trial's calls reach the recorder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Capture:
    """The settings of capture. They hold `${NAME}`, never its value."""

    upstreams: Mapping[str, str] = field(default_factory=dict)
    """The address that the spec gives for each provider."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The application's own base-URL variables, and the provider that each is for."""
    port: int | None = None


@dataclass(frozen=True)
class Redirect:
    """What a system needs to send one trial's model calls to the recorder."""

    url: str
    """The recorder's address for this trial alone."""
    unattributed_url: str
    """Its address for a call that can't be told to belong to any one trial."""
    traceparent: str
    """The W3C trace context, by which a service's calls are matched to this trial."""
    variables: Mapping[str, str]
    """For a program: the environment variables to set."""
    addresses: Sequence[tuple[str, str, str]]
    """For a Python system: each base URL to capture, its provider, and what follows `url`."""
