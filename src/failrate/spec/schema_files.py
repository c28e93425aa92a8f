"""Read the files that a `json_schema` check names, directly or through `$ref`."""

from __future__ import annotations

import posixpath
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from failrate.blocks import Where
from failrate.checks.schema import references
from failrate.checks.values import structured
from failrate.errors import BadInput
from failrate.files.text import read_text
from failrate.files.yaml import MAX_BYTES, read_yaml
from failrate.jsondata import Json, JsonObject, load_json, to_json

_MAX_FILES = 200


def read_schema(given: Json, where: Where) -> tuple[Json, JsonObject]:
    """The schema, and each local file that it refers to, under the address that it resolves to."""
    schema, folder = structured(given), ""
    if isinstance(schema, str):
        folder = posixpath.dirname(schema.replace("\\", "/"))
        schema = _read(where.path(schema))
    files: JsonObject = {}
    own_id = schema.get("$id") if isinstance(schema, dict) else None
    waiting = [(schema, own_id if isinstance(own_id, str) else "", folder)]
    while waiting:
        document, address, folder = waiting.pop()
        for name in {reference.partition("#")[0] for reference in references(document)}:
            target = urljoin(address, name)
            if not name or urlsplit(name).scheme or name.startswith("//") or target in files:
                continue
            if len(files) >= _MAX_FILES:
                raise BadInput(f"the schema refers to over {_MAX_FILES} files.", "Merge some.")
            path = posixpath.join(folder, unquote(name))
            files[target] = _read(where.path(path))
            waiting.append((files[target], target, posixpath.dirname(path)))
    return schema, files


def _read(path: Path) -> Json:
    if path.suffix.lower() in (".yaml", ".yml"):
        return read_yaml(path).data
    try:
        return to_json(load_json(read_text(path, MAX_BYTES), lenient=True))
    except ValueError as error:
        cause = f"this isn't valid JSON: {getattr(error, 'msg', 'it nests too deeply')}."
        line = getattr(error, "lineno", None)
        raise BadInput(cause, "Check its commas and quotes.", file=path, line=line) from None
