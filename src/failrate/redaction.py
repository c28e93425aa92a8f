"""Keep keys out of everything that is stored or printed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from urllib.parse import unquote, unquote_plus

from failrate.jsondata import Json, dump_json

MASK = "[redacted]"

# Masking a shorter value, such as the "EMPTY" that local servers take, would mangle evidence.
SHORTEST_SECRET = 6
_SHORTEST_GUESSED_SECRET = 16

_SECRET_NAME = re.compile(
    r"((^|[_-])(api[_-]?key|access[_-]?key|secret([_-]?key)?|(access|api|auth)?token|passwd"
    r"|authorization|cookie|subscription[_-]key)|password)$",
    re.IGNORECASE,
)
_KEY_LIKE_NAME = re.compile(r"(^|[_-])(key|auth)$", re.IGNORECASE)
_FLAG = re.compile(r"--?[\w-]+")
# Each form gives the `value`, and its `name` unless it is a login. They only look ahead, since one
# value may hold another, as in --model=name=x,token=y.
_WITHIN_TEXT = [
    re.compile(form)
    for form in (
        r"://(?=[^/\s:@]*:(?P<value>[^/\s@]+(?:@[^/\s@?#,]+)*)@)",
        r"https?://(?=(?P<value>[^/\s:@?#]+):?@)",
        r"""(?:[?&]|--)(?=(?P<name>[\w-]{1,64})=(?P<value>[^&\s#'"]+))""",
        r"""(?<![\w?&-])(?=(?P<name>[\w-]{1,64})=['"]?(?P<value>(?!<|\d{1,5}\b"""
        r"""|(?i:true|false|none|null)\b)[^&\s,;'"]+))""",
        r"""(?<!\S)(?=(?P<name>--[\w-]{1,64}) +['"]?(?P<value>[^-\s'"][^\s'"]*))""",
        r"""(?i)\b(?=(?P<name>authorization): *\w+ +(?P<value>[^\s'"]+))""",
        r"""(?i)(?<![\w-])(?=(?P<name>cookie|\w{1,64}-[\w-]{1,64})(?<!authorization): *"""
        r"""(?:bearer +)?(?P<value>[^\s'"]{6,}))""",
        r'"(?=(?P<name>[\w-]{1,64})": *"(?P<value>[^"]+)")',
    )
]
_NAMED_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot"}

# For each secret: a part that no escaping changes, which is quick to look for, and its pattern.
_secrets: dict[str, tuple[str, bytes, re.Pattern[str]]] = {}
_variables_seen = 0


def is_secret(name: str, value: str) -> bool:
    """Whether a header, option or variable of this name and value probably holds a key."""
    long = len(value) >= _SHORTEST_GUESSED_SECRET
    return is_secret_name(name) or (long and bool(_KEY_LIKE_NAME.search(name)))


def is_secret_name(name: str) -> bool:
    """Whether a header, option or variable of this name usually holds a key."""
    return bool(_SECRET_NAME.search(name))


def is_literal(value: object) -> bool:
    """Whether this is text that is written out, with no `${NAME}` or template to fill in."""
    return isinstance(value, str) and bool(value) and "${" not in value and "{{" not in value


def mask_settings(value: Json, found: Callable[[str], object]) -> Json:
    """Mask the keys that are written out in settings, and pass each to `found`.

    A key is a URL's login, or a value with a secret's name: in a mapping, after a flag, or within
    a text such as a URL, an argument or a header.
    """
    if isinstance(value, str):
        return _mask_within(value, found)
    if isinstance(value, Mapping):
        return {key: _mask_named(str(key), item, found) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [
            _mask_named(flag, item, found)
            if isinstance(flag, str) and _FLAG.fullmatch(flag) and str(item)[:1] != "-"
            else mask_settings(item, found)
            for flag, item in zip([None, *value], value, strict=False)
        ]
    return value


def _mask_named(name: str, value: Json, found: Callable[[str], object]) -> Json:
    if not (is_literal(value) and is_secret(name, value)):
        return mask_settings(value, found)
    found(value)
    return MASK


def _mask_within(text: str, found: Callable[[str], object]) -> str:
    spans = []
    for form in _WITHIN_TEXT:
        for match in form.finditer(text):
            name, value = match.groupdict().get("name", "password"), match["value"]
            in_a_query = name.lower() in ("key", "sig") and match[0] in ("?", "&", "--")
            if is_literal(value) and value[0] != "$" and (in_a_query or is_secret(name, value)):
                spans.append(match.span("value"))
    pieces, done = [], 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= done:
            for spelling in {(value := text[start:end]), unquote(value), unquote_plus(value)}:
                found(spelling)
            pieces += [text[done:start], MASK]
            done = end
    return "".join([*pieces, text[done:]])


def masks(masked: str, plain: str) -> bool:
    """Whether `masked` is `plain` with keys masked."""
    if MASK not in masked:
        return False
    pattern = r"""[^\s&]+""".join(map(re.escape, masked.split(MASK)))
    return masked == MASK or re.fullmatch(pattern, plain) is not None


def register_secret(value: str) -> None:
    """Mask `value`, however JSON, a URL or HTML escapes it, for the rest of this process's life."""
    global _secrets
    value = value.strip()
    if len(value) < SHORTEST_SECRET or value in _secrets or value in MASK:
        return
    anchor = max(re.findall("[A-Za-z0-9]+", value), key=len, default="")
    entry = anchor, anchor.encode(), re.compile("".join(map(_any_spelling, value)))
    # Longest first, in case one holds another; replaced whole, for threads that are reading it.
    _secrets = dict(sorted({**_secrets, value: entry}.items(), key=lambda item: -len(item[0])))


def _any_spelling(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    in_url = "".join(f"%{byte:02x}" for byte in character.encode(errors="replace"))
    escapes = [in_url, rf"\\+u{code:04x}", f"&#x0*{code:x};", f"&#0*{code};"]
    if character in _NAMED_ENTITIES:
        escapes.append(f"&{_NAMED_ENTITIES[character]};")
    if character in " \n":
        escapes.append(r"\+" if character == " " else r"\\+n")
    return rf"(?i:{'|'.join(escapes)}|\\{{0,3}}{re.escape(character)})"


def register_environment_secrets() -> list[str]:
    """Mask the keys that the user's own code reads, such as OPENAI_API_KEY, and list them."""
    global _variables_seen
    _variables_seen = len(os.environ)
    found = [
        value
        for name, value in os.environ.copy().items()
        if len(value) >= _SHORTEST_GUESSED_SECRET and is_secret(name, value)
    ]
    for value in found:
        register_secret(value)
    return found


def register_new_environment_secrets() -> list[str]:
    """The same, but nearly free unless variables were added, as when a trial loads a .env file."""
    return [] if len(os.environ) == _variables_seen else register_environment_secrets()


def redact(text: str) -> str:
    """Mask keys. Do this before clipping a text, which could leave half of one."""
    for anchor, _, pattern in _secrets.values():
        if anchor in text:
            text = pattern.sub(MASK, text)
    return text


def any_secret() -> re.Pattern[str] | None:
    """A pattern for every key that `redact` masks, or None if there is no key."""
    patterns = [pattern.pattern for _, _, pattern in _secrets.values()]
    return re.compile("|".join(patterns)) if patterns else None


def secrets_in(text: str) -> list[str]:
    """The keys that `redact` would mask in a text."""
    return [secret for secret, (_, _, pattern) in _secrets.items() if pattern.search(text)]


def redact_bytes(data: bytes) -> bytes:
    """Mask keys in bytes that need not be text. All other bytes stay as they are."""
    if not any(anchor in data for _, anchor, _ in _secrets.values()):
        return data
    return redact(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def redact_json(value: Json) -> Json:
    """Mask keys in a strict-JSON value. It returns the same object if there are none."""
    if not _secrets:
        return value
    encoded = dump_json(value)
    if not any(anchor in encoded for _, anchor, _ in _secrets.values()):
        return value
    masked = _walk(value)
    return value if masked == value else masked


def _walk(value: Json) -> Json:
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        return {redact(key): _walk(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_walk(item) for item in value]
    return value
