"""File type detection: a data file's format is told from its content, not its name."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from failrate.errors import BadInput
from failrate.files.json_text import MAX_DOCUMENT, parse_json
from failrate.files.tables.archive import Archive
from failrate.files.tables.cells import column_key, trim
from failrate.files.tables.delimited import read_delimited
from failrate.files.tables.json_rows import json_lines, object_table, rows_in
from failrate.files.tables.table import Table
from failrate.files.tables.workbook import is_workbook, read_workbook
from failrate.files.text import decode, encoding_of, open_text, read_bytes, read_start
from failrate.jsondata import Json, JsonObject
from failrate.records import Notice

Kind = Literal["zip", "xml", "json", "jsonl", "delimited"]

_NOT_READ = {
    b"\x1f\x8b": ("a gzip file", "Unpack it first."),
    b"\x28\xb5\x2f\xfd": ("a zstd file", "Unpack it first."),
    b"\xd0\xcf\x11\xe0": ("an old or password-protected Excel file", "Save it as xlsx or CSV."),
    b"PAR1": ("a Parquet file", "Save it as CSV or JSON Lines."),
    b"%PDF": ("a PDF", "Give the file that it was made from."),
    b"SQLite format": ("an SQLite database", "Export its rows as CSV or JSON."),
}
_FENCED = re.compile(r"\A(\s*)```\w*(.*)```\s*\Z", re.DOTALL)
_PREAMBLE = re.compile(r"(?:\s|\x1e|```\w*|(?:#|//)[^\r\n]*)*+")


class DataFile:
    """A file that is decoded and parsed at most once, however many readers look at it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notices: list[Notice] = []
        if path.exists() and not path.is_file():
            what = "a folder" if path.is_dir() else "a pipe or a device"
            raise BadInput(f"it is {what}, not a file.", "Give a saved file.", file=path)
        start = read_start(path, 16)
        for mark, (what, remedy) in _NOT_READ.items():
            if start.startswith(mark):
                raise BadInput(f"it is {what}, which we don't read.", remedy, file=path)
        zipped = start.startswith((b"PK\x03\x04", b"PK\x05\x06"))
        self.encoding = "utf-8" if zipped else encoding_of(path)
        self.kind: Kind = "zip" if zipped else self._kind_of_text()

    def _kind_of_text(self) -> Kind:
        with open_text(self.path, self.encoding, errors="replace") as file:
            start = file.read(65536)
            if not trim(start):
                raise BadInput("it is empty.", "Check the step that wrote it.", file=self.path)
            preamble = _PREAMBLE.match(start)
            start = start[preamble.end() if preamble else 0 :]
            if re.match(r"<[?!]|<[\w:.-]+[\s/>]", start):
                return "xml"
            if re.match(r'\[\s*([\[\]{"]|$|[\d.-]+\s*[,\]])', start):
                return "json"
            if not start.startswith("{"):
                return "delimited"
            start += file.readline(MAX_DOCUMENT) + file.read(65536)
        # In one document, an object can't follow another without a comma.
        first, *rest = re.split(r"[\r\n]+", start, maxsplit=1)
        more = rest and re.match(r"\s*\ufeff?\x1e?\{", rest[0])
        closed = not first.rstrip().endswith(("[", ":"))
        return "jsonl" if more and closed else "json"

    @functools.cached_property
    def archive(self) -> Archive:
        return Archive(self.path)

    @functools.cached_property
    def document(self) -> Json:
        return self._parse(as_typed=False)

    @functools.cached_property
    def first_object(self) -> JsonObject:
        """The first row of JSON Lines or of a list, or a document that is an object."""
        first = None
        if self.kind == "jsonl":
            first = next(self.objects(), (None, None))[1]
        elif self.kind == "json":
            first = (
                self.document[0] if type(self.document) is list and self.document else self.document
            )
        return first if isinstance(first, dict) else {}

    def _parse(self, as_typed: bool) -> Json:
        text = decode(read_bytes(self.path, MAX_DOCUMENT), self.encoding, self.path)
        if text[:100].lstrip().startswith("```"):
            text = _FENCED.sub(r"\1\2", text)
        return parse_json(text, self.path, as_typed=as_typed)

    def objects(self, as_typed: bool = False) -> Iterator[tuple[int | None, Json]]:
        """The rows of a JSON or JSON Lines file, each with its line where that is known."""
        if self.kind == "jsonl":
            return json_lines(self.path, self.encoding, self.notices, as_typed=as_typed)
        document = self._parse(as_typed) if as_typed else self.document
        return ((None, row) for row in rows_in(document, self.path, self.notices))

    def table(
        self, known: Iterable[str] = (), sheet: str | None = None, as_typed: bool = False
    ) -> Table:
        names = {column_key(name) for name in known} - {""}
        if self.kind == "delimited":
            return read_delimited(self.path, self.encoding, names)
        if self.kind in ("json", "jsonl"):
            return object_table(self.path, self.kind, lambda: self.objects(as_typed), self.notices)
        if self.kind == "zip" and is_workbook(self.archive):
            return read_workbook(self.archive, names, sheet)
        what = "a zip archive, but no xlsx workbook" if self.kind == "zip" else "XML or HTML"
        raise BadInput(f"it is {what}.", "Save it as CSV, xlsx or JSON Lines.", file=self.path)
