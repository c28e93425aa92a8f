"""A server's answer, read without trusting its content type, encoding or shape."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from failrate.errors import SystemFailure
from failrate.jsondata import MAX_DEPTH, Json, TooDeep, load_json
from failrate.redaction import redact
from failrate.text import clip

MAX_REPLY_BYTES = 32_000_000
_KEPT_OF_A_BAD_REPLY = 4_000


@dataclass(slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes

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
        return redact(self.text)[:_KEPT_OF_A_BAD_REPLY]

    def json(self) -> Json:
        try:
            return decode_json(self.body)
        except ValueError as error:
            raise self.malformed(str(error)) from None

    def malformed(self, why: str) -> SystemFailure:
        start = clip(self.excerpt, 160) or "(empty)"
        return SystemFailure("malformed_reply", f"the reply {why}: {start}", detail=self.excerpt)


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
