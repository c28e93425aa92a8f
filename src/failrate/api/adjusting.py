"""What `--set`, `--label`, `--case` and `--tag` do to a run. A resume takes them from the run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from failrate.api.options import RunOptions
from failrate.blocks import Where
from failrate.errors import BadInput
from failrate.experiment.parts import Design
from failrate.files.yaml import Document
from failrate.jsondata import JsonObject, as_list, dig, dump_json, mapping
from failrate.manifest import Manifest, Overrides
from failrate.net.variables import keys_elsewhere
from failrate.redaction import redact_json
from failrate.spec.experiment import Experiment, id_in, open_spec
from failrate.spec.overrides import read_value, with_settings
from failrate.spec.saving import as_stored
from failrate.store import folder as store
from failrate.store.variants import latest_parent, stored_variant
from failrate.text import clip, suggest


@dataclass(frozen=True)
class Adjustments:
    """The values that a run sets in its spec, its labels, and the cases that it is limited to."""

    settings: Mapping[str, Document] = field(default_factory=dict)
    labels: Mapping[str, Any] = field(default_factory=dict)
    cases: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()

    @classmethod
    def of(cls, options: RunOptions) -> Self:
        settings = {
            path: value if isinstance(value, Document) else Document(value)
            for path, value in (options.set or {}).items()
        }
        return cls(
            settings, options.label or {}, tuple(options.case or ()), tuple(options.tag or ())
        )

    def after(self, stored: Manifest) -> Self:
        """These, laid over the ones that a stored run was given."""
        earlier = mapping(stored.get("overrides"))
        settings = {}
        for path, text in mapping(earlier.get("set")).items():
            if isinstance(text, str):
                settings[path] = read_value(path, text)
            elif path not in self.settings:
                raise BadInput(
                    f"this run set `{clip(path)}` to a secret or a Python object, which isn't "
                    "stored.",
                    f"Give it again: --set {clip(path)}=VALUE.",
                )
        merged = replace(
            self,
            settings={**settings, **self.settings},
            labels={**mapping(earlier.get("label")), **self.labels},
        )
        if self.cases or self.tags:
            return merged
        cases, tags = (tuple(as_list(dig(stored, "part", key) or [])) for key in ("case", "tag"))
        return replace(merged, cases=cases, tags=tags)

    def narrowed(self, design: Design) -> Design:
        """The design with only the cases that have one of these ids or tags."""
        if not (self.cases or self.tags):
            return design
        suite = {item.case.id: item.case for item in design.conditions}
        tags = {tag for case in suite.values() for tag in case.tags}
        for flag, given, known in (("case", self.cases, suite), ("tag", self.tags, tags)):
            for name in given:
                if name not in known:
                    raise BadInput(
                        f"--{flag} `{clip(name)}` matches no case.",
                        suggest(name, known) or "No case has `tags`.",
                    )
        chosen = {*self.cases, *(id for id, case in suite.items() if {*case.tags} & {*self.tags})}
        cases = [case for case in design.spec["cases"] if case["id"] in chosen]
        return replace(
            design,
            conditions=[item for item in design.conditions if item.case.id in chosen],
            spec={**design.spec, "cases": cases},
        )

    def write_into(self, manifest: Manifest, suite: int) -> None:
        """Note them in a manifest. `suite` is how many cases the whole spec has."""
        overrides = Overrides()
        if self.settings:
            overrides["set"] = {path: _as_typed(path, v) for path, v in self.settings.items()}
        if self.labels:
            overrides["label"] = redact_json(as_stored(self.labels, settings=True))
        if overrides:
            manifest["overrides"] = overrides
        manifest.pop("part", None)
        if (ran := len(manifest["spec"]["cases"])) < suite:
            chosen = list(self.cases), list(self.tags)
            manifest["part"] = {"case": chosen[0], "tag": chosen[1], "cases": ran, "of": suite}


@dataclass(frozen=True)
class Prepared:
    """A run's options, validated, and its experiment as they change it, with all of its cases."""

    home: Path
    """The working folder, before any of the user's code could move away."""
    options: RunOptions
    experiment: Experiment
    adjustments: Adjustments
    design: Design | None
    """The one to run. None until a variant is chosen."""


def prepare(given: Experiment | str | PathLike[str], options: Mapping[str, object]) -> Prepared:
    home = Path.cwd()
    parsed = Where(home, keys=("run",)).parse(RunOptions, dict(options))
    experiment, adjustments = _adjusted(given, parsed)
    design = None if experiment._variants else experiment.design
    return Prepared(home, parsed, experiment, adjustments, design)


def _adjusted(
    given: Experiment | str | PathLike[str], options: RunOptions
) -> tuple[Experiment, Adjustments]:
    adjustments = Adjustments.of(options)
    if isinstance(given, Experiment):
        data, where = given._recipe
    else:
        where = open_spec(Path(given))
        data = where.document.data
    if options.resume:
        stored = _to_resume(options.out, *with_settings(data, where, adjustments.settings))
        adjustments = adjustments.after(stored)
    changed = adjustments.settings or adjustments.labels
    if isinstance(given, Experiment) and not changed:
        return given._with_capture() if options.capture else given, adjustments
    with keys_elsewhere(options.dask is not None):
        experiment = Experiment._changed(
            data, where, adjustments.settings, adjustments.labels, capture=options.capture
        )
    return experiment, adjustments


def _to_resume(path: Path | None, data: JsonObject, where: Where) -> Manifest:
    """The manifest of the run that `--resume` would continue, or that of one of its variants."""
    latest = store.latest_run_path if data.get("variants") is None else latest_parent
    if (path := path or latest(id_in(data, where))) is None:
        return {}
    if "variant" in (manifest := store.read_manifest(path)):
        raise BadInput(
            "this folder holds one variant of a run, and variants are resumed together.",
            f"Give the folder above it: --out {path.absolute().parent}",
            file=path,
        )
    return manifest or stored_variant(path)


def design_of_run(manifest: Manifest, where: Where) -> Design:
    """The design that a spec gives today, with a run's `--set`, `--label` and variant."""
    was = Adjustments().after(manifest)
    experiment = Experiment._changed(where.document.data, where, was.settings, was.labels)
    if not (variants := experiment._variants):
        return experiment.design
    alone = "Give a spec whose `system` is the one to run, with --spec."
    if (design := variants.get(dig(manifest, "variant", "name"))) is None:
        raise where.error("the spec has variants, and none of them is this run's.", alone)
    if design.checkouts and design.checkout != design.checkouts.copies[0]:
        cause = "this variant's code is in another folder, and would mix with the spec's here."
        raise where.error(cause, alone)
    return design


def _as_typed(path: str, value: Document) -> str | None:
    """The text that gives this value again. None if it holds a secret, or isn't data."""
    given = {path.rpartition(".")[2]: value.data}
    if redact_json(as_stored(given, settings=True)) != given:
        return None
    return value.typed.get(()) or dump_json(value.data).decode()
