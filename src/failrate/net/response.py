"""A server's answer, read without trusting its content type, encoding or shape."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from failrate.errors import SystemFailure
from failrate.jsondata import MAX_DEPTH, Json, TooDeep, load_json
from failrate.net.stream_edits import without_keys
from failrate.redaction import redact
from failrate.text import clip

MAX_REPLY_BYTES = 32_000_000
_KEPT_OF_A_BAD_REPLY = 4_000


@dataclass(slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes
    arrivals: Sequence[tuple[int, float]] = ()
    """For each piece of the body: the bytes so far, and the seconds since the request was sent."""
    fault: str | None = None
    """The kind of fault that a perturbation injected."""
    first_token_s: float | None = None
    """Set where `body` was joined from a model's stream."""

    def time_of(self, size: int | None) -> float | None:
        """How long the first `size` bytes of the body took to arrive."""
        if size is None:
            return None
        return next((round(at, 6) for so_far, at in self.arrivals if so_far >= size), None)

    @property
    def request_id(self) -> str | None:
        return self.headers.get("x-request-id") or self.headers.get("request-id")

    @property
    def text(self) -> str:
        charset = self.headers.get("content-type", "").partition("charset=")[2].strip("\"' ;")
        try:
            return self.body.decode(charset or "utf-8", "replace").removeprefix("\ufeff")
        except (LookupError, ValueError):
            return self.body.decode(errors="replace")

    @property
    def excerpt(self) -> str:
        """As much as a record keeps of a reply that was no use."""
        start = without_keys(self.body[: 16 * _KEPT_OF_A_BAD_REPLY], thorough=True)
        return redact(replace(self, body=start).text)[:_KEPT_OF_A_BAD_REPLY]

    def json(self) -> Json:
        try:
            return decode_json(self.body)
        except ValueError as error:
            raise self.malformed(str(error)) from None

    def malformed(self, why: str) -> SystemFailure:
        start = clip(self.excerpt, 160) or "(empty)"
        return SystemFailure("malformed_reply", f"the reply {why}: {start}", detail=self.excerpt)


def stream_ended_early(detail: str | None = None) -> SystemFailure:
    """The failure for a stream that stopped before its end. Half an answer is not judged."""
    why = "the stream ended before the reply did"
    return SystemFailure("stream_ended_early", why, detail=detail, also=["connection"])


def decode_json(data: bytes) -> Json:
    """Parse a reply leniently, as it may hold NaN, a byte order mark or half a surrogate pair.

    The `ValueError` completes the sentence "the reply ...".
    """
    try:
        return load_json(data, lenient=True, limit_depth=True)
    except TooDeep:
        raise ValueError(f"is nested over {MAX_DEPTH} deep") from None
    except ValueError:
        raise ValueError("is not JSON") from None
