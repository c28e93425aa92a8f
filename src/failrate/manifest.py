"""The type of manifest.json, which says how a run was set up and how each launch of it ended.

Almost every key is optional, because a baseline or another tool's file supplies only a few of
them. `store/manifest.py` builds the manifest of a new run.
"""

from __future__ import annotations

from typing import Literal, Required, TypeAlias, TypedDict

from failrate.jsondata import Json, JsonObject

Ended: TypeAlias = Literal["complete", "early_stop", "limit", "interrupted", "aborted"]
"""Why a launch started no more trials."""

Section: TypeAlias = Literal["system", "environment", "checks", "cases", "perturbations", "user"]
"""A part of the spec that decides what a trial is."""


class Shard(TypedDict):
    index: int
    """Counted from 1."""
    count: int


class Part(TypedDict):
    """A run of only some of the suite's cases: its `--case` and `--tag`, and what they chose."""

    case: list[str]
    tag: list[str]
    cases: int
    of: int


class Variant(TypedDict):
    """One of several systems that took turns in one run."""

    name: str
    names: list[str]
    """Those of all the variants, its own included."""
    seed: int
    """That of the whole run, from which its own was derived."""


class Overrides(TypedDict, total=False):
    """A run's `--set` and `--label`."""

    set: dict[str, str | None]
    """By path, the value as YAML. None for a secret or a Python object."""
    label: JsonObject


class Controlled(TypedDict, total=False):
    """The settings that the experiment held fixed."""

    system: JsonObject
    """Its `kind`, and the settings of that kind, such as `model`."""
    labels: JsonObject
    environment: str | None
    cases: int
    perturbations: list[str]
    timeout_s: float | None
    seed: int


class Observed(TypedDict, total=False):
    """What the records say of things that the experiment didn't control."""

    models: list[Json]
    fingerprints: list[Json]
    request_ids: JsonObject
    """The `first` and the `last`."""
    usage: dict[str, float]
    system_seconds: float | None
    started_at: str | None
    ended_at: str | None


class Hashes(TypedDict, total=False):
    """A hash of each section of the spec, together with the code that it names."""

    system: str
    environment: str
    checks: str
    cases: str
    perturbations: str
    user: str
    """Only with a simulated user."""
    code: dict[str, dict[str, str]]
    """For each section, the hash of each of its source files, and the same for `watch`."""


class StoredCondition(TypedDict, total=False):
    """A `Planned`, as JSON."""

    id: Required[str]
    case_id: Required[str]
    trials: Required[int]
    perturbation: str
    earlier: list[int]


class StoredNotice(TypedDict):
    code: str
    message: str


class LaunchEntry(TypedDict, total=False):
    """One launch of a run: its first start, or a resume."""

    started_at: str
    ended_at: str | None
    ended: Ended | None
    """None while it is going, and after a kill."""
    reason: str | None
    isolation: str
    concurrency: int
    dask: bool
    early_stop: bool
    """Whether it was allowed to stop early."""
    warnings: list[StoredNotice]


class Stopping(TypedDict, total=False):
    """The rule by which a run may end before its last slot."""

    rule: str
    """Its name. A run that may stop early and names none is from the first release."""
    until_decided: bool
    first_trials: int
    """The trials of each case before the first checkpoint, if `--trials` set them."""


class Reuse(TypedDict):
    """The baseline whose seed and recordings a run took, slot by slot."""

    runs: list[str]
    """Its `run_id`, or that of each of its shards."""


class Versions(TypedDict, total=False):
    failrate: str
    python: str
    platform: str


class GitState(TypedDict, total=False):
    commit: str
    dirty: bool


class Imported(TypedDict, total=False):
    """What another tool's file says of its run."""

    suite: str
    never_ran: int
    """Trials that were planned and have no record."""
    execution: str | None
    """An id that stays the same when the run is retried, scored again or saved in another form."""
    whole_folder: bool
    """Whether the file also holds the trials that have files of their own below its folder."""
    read_as: str
    """How the file was read, in one line, where it could have been read otherwise."""
    created: str | None


class Manifest(TypedDict, total=False):
    """A run's manifest.json, or as much of one as a source can supply."""

    format: int
    experiment_id: str
    run_id: str | None
    created_at: str
    seed: int | None
    shard: Shard | None
    part: Part
    variant: Variant
    overrides: Overrides
    controlled: Controlled
    observed: Observed
    latent: list[str]
    """What may affect a trial, and was neither controlled nor observed."""
    launches: list[LaunchEntry]
    stopping: Stopping
    versions: Versions
    git: GitState | None
    hashes: Hashes
    files_read: dict[str, str]
    """The hash of each of the project's text files that a Python system was seen to read."""
    spec_path: str | None
    spec: JsonObject
    """The resolved spec, with no secret in it."""
    conditions: list[StoredCondition]
    reuse: Reuse
    imported: Imported
    tool_calls_unseen: list[str]
    """In an export: the checks that passed only because nothing could report a tool call."""
    measurement: str
    """The name of the later measurement that replaces the run's own. Set on opening."""
    edited: bool
    """Whether that measurement's checks came from editing the run's own spec or code."""
