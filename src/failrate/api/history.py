"""`history`: runs by date, and where their failure rate changed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from failrate.analysis.history.changes import history_of
from failrate.analysis.history.entries import (
    append_entries,
    entry_of,
    is_history_file,
    read_entries,
)
from failrate.analysis.shapes.history import HistoryEntry, HistoryJson
from failrate.api.load import SourceLike, flattened
from failrate.api.result import Result
from failrate.errors import BadInput
from failrate.records import Notice, Source
from failrate.sources import ImportOptions
from failrate.sources.opening import open_each
from failrate.sources.shards import join_shards
from failrate.text import clip, listing

MAX_RUNS = 2000


class History(Result[HistoryJson]):
    """What `failrate history --json` prints."""


def history(
    *sources: SourceLike,
    append: str | PathLike[str] | None = None,
    experiment: str | None = None,
    **options: Any,
) -> History:
    """Put runs in order of date, and find where the failure rate changed.

    A source is a run, a run folder, another tool's results, a folder of those, or a history file.
    `append` adds the runs to a history file. The other options are those of `load`.
    """
    target = None if append is None else Path(append)
    return History(Gathered(sources, ImportOptions(**options), experiment, target).history())


class Gathered:
    """The runs that some sources hold, one entry each."""

    def __init__(
        self, given: SourceLike, options: ImportOptions, experiment: str | None, append: Path | None
    ) -> None:
        self.sources: list[Source] = []
        self.files: list[Path] = []
        self.added = 0
        self._append = append
        entries = list(self._read(given, options))
        if not entries:
            raise BadInput("no run was found.", "Name run folders, results or a history file.")
        entries = _only(
            entries, [each["experiment_id"] for each in entries], "experiment", experiment
        )
        entries = _only(entries, [each["system"] for each in entries], "system", options.system)
        _refuse_rival_systems(entries)
        _refuse_rival_variants(entries, self.sources)
        if len({entry["id"] for entry in entries}) > MAX_RUNS:
            raise BadInput(f"there are over the limit of {MAX_RUNS:,} runs.", "Give fewer.")
        self._entries = entries

    def history(self) -> HistoryJson:
        """The history of these runs, which are also added to any file that was named for that."""
        about: dict[Notice, list[str]] = {}
        for source in self.sources:
            for each in source.notices:
                paths = about.setdefault(each, [])
                if source.path not in each.message:
                    paths.append(source.path)
        notices = [
            Notice(each.code, f"{listing(paths, 3)}: {each.message}") if paths else each
            for each, paths in about.items()
        ]
        result = history_of(self._entries, notices)
        if self._append is not None:
            by_id = {entry["id"]: entry for entry in self._entries}
            self.added = append_entries(self._append, [by_id[run["id"]] for run in result["runs"]])
        return result

    def _read(self, given: SourceLike, options: ImportOptions) -> Iterator[HistoryEntry]:
        shards: list[Source] = []
        for item in flattened(given):
            if isinstance(item, Source):
                opened = item.leaves
            elif is_history_file(path := Path(item).expanduser()):
                self.files.append(path)
                yield from read_entries(path)
                continue
            elif path == self._append and not path.exists():  # The first night of a nightly job.
                continue
            else:
                opened = open_each([item], options)
            shards += [source for source in opened if source.manifest.get("shard")]
            yield from self._entries_of([s for s in opened if not s.manifest.get("shard")])
        yield from self._entries_of(join_shards(shards))

    def _entries_of(self, sources: list[Source]) -> Iterator[HistoryEntry]:
        self.sources += sources
        for source in sources:
            if "reuse" in source.manifest:
                why = (
                    "It is left out, since its trials repeat those of the baseline that it reused."
                )
                source.notify("reused", why)
            else:
                yield entry_of(source)


def _only(
    entries: list[HistoryEntry], names: list[Any], flag: str, wanted: str | None
) -> list[HistoryEntry]:
    if wanted is None:
        return entries
    if wanted not in names:
        known = listing([f"`{clip(name, 80)}`" for name in dict.fromkeys(names) if name], 20)
        remedy = f"There are: {known}." if known else "Leave it out."
        raise BadInput(f"--{flag} `{clip(wanted, 80)}` matches no run.", remedy)
    return [entry for entry, name in zip(entries, names, strict=True) if name == wanted]


def _refuse_rival_variants(entries: list[HistoryEntry], sources: list[Source]) -> None:
    variants = {source.system for source in sources if "variant" in source.manifest}
    if len(names := variants & {entry["system"] for entry in entries}) > 1:
        listed = listing(sorted(f"`{clip(str(name), 80)}`" for name in names))
        raise BadInput(
            f"these runs are of several variants: {listed}.", "Choose one with --system."
        )


def _refuse_rival_systems(entries: list[HistoryEntry]) -> None:
    """Systems that were measured side by side aren't one system at different times."""
    systems = {(entry["path"], entry["started_at"] is None, entry["system"]) for entry in entries}
    [(path, count)] = Counter(path for path, _, _ in systems).most_common(1)
    if count > 1:
        names = sorted({f"`{clip(str(name), 80)}`" for at, _, name in systems if at == path})
        cause = f"it holds several systems: {listing(names)}."
        raise BadInput(cause, "Choose one with --system.", file=path)
