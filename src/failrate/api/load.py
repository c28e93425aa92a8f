"""`load`, and the `Run` object that both it and `run` return."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from failrate.errors import BadInput
from failrate.jsondata import JsonObject
from failrate.records import Record, Source
from failrate.store.variants import parent_of, shared_variant
from failrate.text import listing

if TYPE_CHECKING:
    from failrate.api.result import Decision
    from failrate.api.summarising import Summary
    from failrate.sources import ImportOptions

SourceLike: TypeAlias = "Run | Source | str | PathLike[str] | Sequence[SourceLike]"


class Records:
    """A run's records. They are streamed from the start each time that they are iterated."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources

    def __iter__(self) -> Iterator[Record]:
        for source in self._sources:
            yield from source.read()


class Run:
    """Stored trials: a run folder, another tool's results, or several of those together."""

    def __init__(self, sources: Sequence[Source], decision: Decision | None = None) -> None:
        self.sources = list(sources)
        self.decision = decision
        """The gate's outcome, if `run` was given a gate."""

    @property
    def path(self) -> Path:
        first = self.sources[0]
        first = first.parts[0] if first.parts else first
        return parent_of(first) if shared_variant(self.sources) else Path(first.path)

    @property
    def records(self) -> Records:
        return Records(self.sources)

    @property
    def source(self) -> Source:
        return only_source(self.sources)

    def summary(
        self, k: int | Sequence[int] | None = None, by: str | Sequence[str] = ()
    ) -> Summary:
        """The figures, as `failrate report --json` gives them."""
        from failrate.api.summarising import Summary, summary_of

        return Summary(summary_of(self.sources, k, by))

    def to_dict(self) -> JsonObject:
        """What `failrate run --json` prints: the summary, and any gate's decision."""
        if shared_variant(self.sources):
            unset = {**self.summary().to_dict(), "gates": {}}
            return unset if self.decision is None else self.decision.to_dict()
        decided = {} if self.decision is None else {"gate": self.decision.to_dict()}
        return {**self.summary().to_dict(), **decided}

    def __repr__(self) -> str:
        return f"<Run {str(self.path)!r}>"

    def _repr_html_(self) -> str:
        from failrate.api.result import data_of
        from failrate.report.html.pages import notebook_view

        decision = None if self.decision is None or self.sources[1:] else data_of(self.decision)
        return notebook_view(self.sources, data_of(self.summary()), decision)


def load(*sources: SourceLike, **options: Any) -> Run:
    """Open run folders, record files or other tools' results. Those of one system are pooled.

    The options are the flags of `failrate report` that say how to read a source, such as
    `system`, `errors`, `case_column` and `measurement`.
    """
    from failrate.sources import ImportOptions

    if options and any(isinstance(item, Source) for item in flattened(sources)):
        raise BadInput("a Run has already been read.", "To read it another way, give its path.")
    return Run(sources_of(sources, ImportOptions(**options)))


def sources_of(given: SourceLike, options: ImportOptions | None = None) -> list[Source]:
    """Open runs and paths, and pool them into one source for each system."""
    from failrate.sources import ImportOptions, open_sources, pool

    items = list(flattened(given))
    if not items:
        raise BadInput("no source was given.", "Name a run folder or a file of results.")
    opened = [item for item in items if isinstance(item, Source)]
    paths = [item for item in items if not isinstance(item, Source)]
    if paths:
        opened += open_sources(paths, options or ImportOptions())
    return pool(opened) if len(items) > max(1, len(paths)) else opened


def only_source(sources: Sequence[Source]) -> Source:
    """The one source in the list. Several systems are refused."""
    if len(sources) > 1:
        names = listing([source.name for source in sources])
        raise BadInput(
            f"this holds {len(sources)} systems, which are never pooled: {names}.",
            "Choose one with --system.",
        )
    return sources[0]


def flattened(given: SourceLike) -> Iterator[Source | str]:
    if isinstance(given, Run):
        yield from given.sources
    elif isinstance(given, Source):
        yield given
    elif isinstance(given, (str, PathLike)):
        yield str(given)
    elif isinstance(given, Sequence):
        for item in given:
            yield from flattened(item)
    else:
        raise BadInput(f"a {type(given).__name__} isn't a source.", "Give a Run or a path.")
