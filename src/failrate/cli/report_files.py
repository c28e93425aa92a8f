"""`--html`, `--markdown` and `--junit`, for every command that can write them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from failrate.analysis.shapes.gate import DecisionJson
from failrate.analysis.shapes.summary import ReportJson
from failrate.cli.shell import FILE
from failrate.errors import BadInput
from failrate.records import Source
from failrate.store.folder import MANIFEST, RECORDS
from failrate.store.writing import write_atomically

_KINDS = {"html": "a self-contained page", "markdown": "Markdown", "junit": "JUnit XML"}
_OPTIONS = {
    kind: click.option(f"--{kind}", metavar="F", type=FILE, help=f"Also write {what}.")
    for kind, what in _KINDS.items()
}
html_option, markdown_option = _OPTIONS["html"], _OPTIONS["markdown"]


def report_file_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS.values()):
        function = option(function)
    return function


def write_report_files(
    flags: Mapping[str, Any],
    sources: Sequence[Source],
    page: Callable[[], str],
    *,
    summary: ReportJson | None = None,
    decision: DecisionJson | None = None,
) -> list[Path]:
    """Write the reports that `flags` ask for, of a summary, a decision, or both."""
    renderers = {kind: partial(_render, kind, summary, decision) for kind in ("markdown", "junit")}
    return write_files(flags, {"html": page, **renderers}, sources)


def write_files(
    flags: Mapping[str, Any],
    renderers: Mapping[str, Callable[[], str]],
    sources: Sequence[Source],
    others: Sequence[Path] = (),
) -> list[Path]:
    """Write each kind of file that `flags` ask for, but never over a source or one of `others`."""
    files: dict[str, Path] = {kind: flags[kind] for kind in renderers if flags.get(kind)}
    taken = {*_source_files(sources), *(path.resolve() for path in others)}
    for kind, path in files.items():
        if path.resolve() in taken and not path.is_char_device():
            cause = f"--{kind} would overwrite a file that this command reads or writes."
            raise BadInput(cause, "Choose another name.", file=path)
        taken.add(path.resolve())
    for kind, path in files.items():
        _write(path, renderers[kind]())
    return list(files.values())


def _source_files(sources: Sequence[Source]) -> Iterator[Path]:
    for source in sources:
        path = Path(source.path).resolve()
        yield from (path, path / RECORDS, path / MANIFEST)
        yield from _source_files(source.parts)


def _render(kind: str, summary: ReportJson | None, decision: DecisionJson | None) -> str:
    from failrate.report.junit import render_junit
    from failrate.report.markdown import render_markdown

    return (render_markdown if kind == "markdown" else render_junit)(summary, decision)


def _write(path: Path, text: str) -> None:
    data = text.encode(errors="backslashreplace")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)
    except (PermissionError, FileExistsError, FileNotFoundError, NotADirectoryError) as error:
        cause = f"this can't be written: {error.strerror}."
        raise BadInput(cause, "Choose another place.", file=path) from None
