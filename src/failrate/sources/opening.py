"""From paths to sources: run folders, files, and folders of either."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from failrate.errors import BadInput
from failrate.files.tables.table import OtherContent, OwnOutput
from failrate.files.text import unreadable
from failrate.importers.options import ImportOptions
from failrate.records import Record, Source, Stage
from failrate.sources.pooling import pool
from failrate.store.folder import MANIFEST, RECORDS, SUMMARY, is_run_folder, open_run
from failrate.store.variants import runs_in, stored_variant
from failrate.text import clip, listing, plural

MAX_FILES = 20_000

_EXTENSIONS = {".eval", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".xml"}
_NEVER_RESULTS = {"node_modules", "__pycache__", "__MACOSX", "venv", "site-packages"}
_INDEXES = {"logs.json", "listing.json", "eval-set.json"}
_NO_OPTIONS = ImportOptions()


def open_sources(paths: Sequence[str | Path], options: ImportOptions = _NO_OPTIONS) -> list[Source]:
    """One pooled source for each system, or only the one that `options.system` names."""
    sources = pool(open_each(paths, options))
    return sources if options.system is None else [_chosen(sources, options.system)]


def open_each(paths: Sequence[str | Path], options: ImportOptions) -> list[Source]:
    """A source for each run folder and for each system in a file, with nothing pooled."""
    if "" in paths:
        raise BadInput("a source's path is empty.", "Check the variable that it came from.")
    opened = [each for path in paths for each in _open(Path(os.path.expanduser(path)), options)]
    for source in opened:
        _note_a_lost_manifest(source)
    if options.measurement is not None:
        opened = _measured(opened, options.measurement)
    if options.errors == "invalid":
        opened = [_crashes_invalid(source) for source in opened]
    return opened


def _note_a_lost_manifest(source: Source) -> None:
    """Records that failrate's runner wrote once had a manifest, which said how the run ended."""
    if source.format == "failrate-records":
        first = next(source.read(), Record())
        if "seed" in first and "executed" in first.execution:
            source.notify(
                "completeness_unknown",
                "These records have no manifest.json, so it is unknown whether their run is "
                "complete, or what limits its spec set. Give the whole run folder.",
            )


def _open(path: Path, options: ImportOptions) -> list[Source]:
    try:
        if path.is_dir():
            return [open_run(path)] if is_run_folder(path) else _open_folder(path, options)
        if path.name in (RECORDS, MANIFEST, SUMMARY) and path.is_file() and _is_whole_run(path):
            return [open_run(path.parent)]
        if path.name == SUMMARY and _holds_variants(path.parent):
            return _open_folder(path.parent, options)
    except OSError as error:
        raise unreadable(path, error) from None
    return _import(path, options)


def _is_whole_run(path: Path) -> bool:
    """A run's summary or manifest stands for the run. So do its records, bar a damaged manifest."""
    if not is_run_folder(path.parent):
        return False
    try:
        open_run(path.parent)
    except BadInput:
        return False
    return True


def _import(path: Path, options: ImportOptions) -> list[Source]:
    # Loaded here, so that opening a run folder doesn't pay for every importer.
    from failrate.files.tables.datafile import DataFile
    from failrate.importers.recognising import import_file

    return import_file(DataFile(path), options)


def _open_folder(folder: Path, options: ImportOptions) -> list[Source]:
    """A damaged file is an error here too: passing over it would hide its failures."""
    paths = list(islice(_walk(folder, set()), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        cause = f"it holds over the limit of {MAX_FILES:,} files."
        raise BadInput(cause, "Name the folder that holds only the results.", file=folder)
    sources: list[Source] = []
    passed_over: dict[str, OtherContent] = {}
    for path in paths:
        try:
            sources += [open_run(path)] if path.is_dir() else _import(path, options)
        except OwnOutput:
            continue
        except OtherContent as error:
            passed_over[clip(str(path.relative_to(folder)), 60)] = error
    if not sources:
        remedy = "Name a run folder, or a folder of another tool's result files."
        example = next((f"\nFor example, {error}" for error in passed_over.values()), "")
        raise BadInput("this folder holds no run and no results.", remedy + example, file=folder)
    for source in sources if passed_over else ():
        source.notify(
            "files_passed_over",
            f"No results were found in {plural(len(passed_over), 'file')} of {folder}: "
            f"{listing(list(passed_over))}.",
        )
    return sources


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """The run folders and the data files under `folder`, in order of name."""
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    if is_run_folder(folder):
        yield folder
    elif _holds_variants(folder):
        yield from runs_in(folder)
    elif main := _main_file(folder):
        yield main
    else:
        for path in sorted(folder.iterdir()):
            if path.name.startswith((".", "~$")) or path.name in _NEVER_RESULTS | _INDEXES:
                continue
            if path.is_dir():
                yield from _walk(path, seen)
            elif path.suffix.lower() in _EXTENSIONS:
                yield path


def _holds_variants(folder: Path) -> bool:
    """Whether it is the folder of a run with variants, whose other files are reports on them."""
    return (folder / SUMMARY).is_file() and bool(stored_variant(folder))


def _main_file(folder: Path) -> Path | None:
    """Some tools give each run a folder, with its results both whole and trial by trial."""
    from failrate.files.tables.datafile import DataFile
    from failrate.importers.recognising import speaks_for_its_folder

    for path in (folder / "results.json", folder / "result.json"):
        siblings = folder.glob("result?*.json")
        alone = all(other.name == "results.json" for other in siblings)
        if path.is_file() and alone and speaks_for_its_folder(DataFile(path)):
            return path
    return None


def _measured(sources: list[Source], name: str) -> list[Source]:
    """A file has only its own verdicts, but may stand beside a run that has more."""
    from failrate.store.measurements import apply_measurement

    files = [source for source in sources if source.format != "failrate"]
    if files and len(files) == len(sources):
        cause = f"it isn't a run folder, so it has no measurement `{clip(name, 60)}`."
        raise BadInput(cause, "Leave out --measurement.", file=files[0].path)
    for file in files:
        own = f"{file.path} isn't a run folder, so its own verdicts stand, not those of `{name}`."
        file.notify("no_such_measurement", own)
    return [
        apply_measurement(each, name) if each.format == "failrate" else each for each in sources
    ]


def _crashes_invalid(source: Source) -> Source:
    def read() -> Iterator[Record]:
        moved = 0
        for record in source.read():
            if record.crashed:
                moved += 1
                record = Record(
                    record,
                    status="invalid",
                    execution_metadata={**record.execution, "stage": str(Stage.EXECUTE)},
                    measurement={**record.measurement, "failure": None},
                )
            yield record
        for notice in source.notices:
            # A comparison with the tool's own figure was made with crashes counted.
            if not (moved and notice.code == "differs_from_source"):
                changed.notify(notice.code, notice.message)
        if moved:
            changed.notify(
                "errors_invalid",
                f"--errors invalid leaves out {plural(moved, 'trial')} of {source.path} in which "
                "the system crashed. Its users would have seen failures.",
            )

    changed = replace(source, read=read, notices=[])
    return changed


def _chosen(sources: list[Source], name: str) -> Source:
    """The system of this name, or the only one whose name contains it."""
    if len(sources) == 1 and sources[0].system is None:
        return replace(sources[0], system=name)
    names = [source.system or "" for source in sources]
    exact = [each for each in names if each == name]
    last_part = [each for each in names if each.lower().rpartition("/")[2] == name.lower()]
    matches = exact or last_part or [each for each in names if name.lower() in each.lower()]
    if len(matches) == 1:
        return sources[names.index(matches[0])]
    choices = listing([f"`{clip(each, 80)}`" for each in matches or names], 20)
    cause = "matches several systems" if matches else "matches no system"
    raise BadInput(f"--system `{clip(name, 80)}` {cause}.", f"There are: {choices}.")
