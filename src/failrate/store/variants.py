"""The folder of a run with variants, which holds an ordinary run folder for each."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from failrate.errors import BadInput
from failrate.manifest import Manifest, Variant
from failrate.records import Source
from failrate.store.folder import MANIFEST, RECORDS, is_run_folder, read_manifest, runs_named
from failrate.text import listing


def folder_name(variant: str) -> str:
    return re.sub(r"[^\w.-]+", "-", variant)[:60].strip("-.")


def runs_in(parent: Path) -> list[Path]:
    """The run folders directly under a folder."""
    return sorted(path.parent for path in parent.glob(f"*/{RECORDS}"))


def stored_variant(parent: Path) -> Manifest:
    """The manifest of one of the variants under a folder. Empty if there is none."""
    manifests = () if is_run_folder(parent) else map(read_manifest, runs_in(parent))
    return next((each for each in manifests if each.get("variant")), Manifest())


def require_one_run(folder: Path, kept: str) -> None:
    """Refuse anything but one run's own folder. `kept` is what a command needs from it."""
    if is_run_folder(folder) and (folder / MANIFEST).is_file():
        return
    if stored_variant(folder):
        remedy = f"Give the folder of one: {listing([str(run) for run in runs_in(folder)])}."
        raise BadInput("this run has several variants.", remedy, file=folder)
    cause = "this isn't a run folder." if folder.exists() else "this doesn't exist."
    remedy = f"Give the folder that `failrate run` wrote: only that holds {kept}."
    raise BadInput(cause, remedy, file=folder)


def latest_parent(experiment_id: str) -> Path | None:
    """The folder under runs/ whose variants were written to last."""
    runs = [run for parent in runs_named(experiment_id) for run in runs_in(parent)]
    latest = max(runs, key=lambda path: (path / RECORDS).stat().st_mtime_ns, default=None)
    return latest and latest.parent


def parent_of(source: Source) -> Path:
    """The folder that holds a variant's run folder."""
    path = Path(source.path)
    return path.absolute().resolve().parent if path.name in ("", "..") else path.parent


def shared_variant(sources: Sequence[Source]) -> Variant | None:
    """If these are different variants that ran together, what the first one says of them."""
    found = [source.manifest.get("variant") for source in sources]
    variants = [each for each in found if each]
    if len(found) < 2 or len({each["name"] for each in variants}) < len(found):
        return None
    same_run = all(
        (each["seed"], each["names"]) == (variants[0]["seed"], variants[0]["names"])
        for each in variants
    )
    return variants[0] if same_run else None
