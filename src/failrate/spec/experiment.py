"""The `Experiment` that users write, in Python or in a file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from failrate.blocks import Where
from failrate.errors import BadInput
from failrate.experiment.case import Case
from failrate.experiment.parts import Design
from failrate.files.yaml import Document, read_yaml
from failrate.jsondata import JsonObject, dig
from failrate.kinds import describe
from failrate.redaction import register_environment_secrets
from failrate.spec.design import build_design
from failrate.spec.overrides import blaming_settings, with_labels, with_settings
from failrate.spec.systems import as_block
from failrate.systems import SYSTEMS

DEFAULT_SPEC = "experiment.yaml"


class Experiment:
    """A system, its cases and its checks. The keywords are the keys of a spec.

    Wherever a spec names code as `file.py:name`, the function or class itself will do, and
    `trials` is short for `trial={"target_trials": ...}`. Whatever is wrong raises `BadInput`
    here, before any trial.
    """

    def __init__(
        self,
        experiment_id: str = "experiment",
        *,
        cases: Any = None,
        system: Any = None,
        checks: Any = None,
        environment: Any = None,
        trials: int | None = None,
        **spec: Any,
    ) -> None:
        keys = dict(cases=cases, system=system, checks=checks, environment=environment, **spec)
        data = _overridden({"experiment_id": experiment_id}, {**keys, "trials": trials})
        self._build(data, Where(Path.cwd()))

    @classmethod
    def from_file(cls, path: str | PathLike[str], **overrides: Any) -> Self:
        """Load a spec. Keywords replace its keys, but `system=` keeps the file's labels."""
        where = open_spec(Path(path))
        document = where.document
        kept = replace(
            document,
            lines={
                keys: line
                for keys, line in document.lines.items()
                if not overrides.keys() & keys[:1]
            },
            typed={
                keys: text
                for keys, text in document.typed.items()
                if not overrides.keys() & keys[:1]
            },
        )
        experiment = cls.__new__(cls)
        experiment._build(_overridden(document.data, overrides), replace(where, document=kept))
        return experiment

    @classmethod
    def _changed(
        cls,
        data: JsonObject,
        where: Where,
        settings: Mapping[str, Document],
        labels: Mapping[str, Any],
        *,
        capture: bool = False,
    ) -> Self:
        """The experiment of a spec's data, under `--set`, `--label` and `--capture`."""
        data, where = with_settings(data, replace(where, sources=[]), settings)
        experiment = cls.__new__(cls)
        with blaming_settings(settings):
            experiment._build(_overridden(data, {"capture": capture or None}), where, labels)
        return experiment

    def _with_capture(self) -> Experiment:
        if self.design.capture is not None:
            return self
        return self._changed(*self._recipe, {}, {}, capture=True)

    def _build(
        self, data: JsonObject, where: Where, labels: Mapping[str, Any] | None = None
    ) -> None:
        register_environment_secrets()
        if isinstance(data.get("cases"), Iterator):
            data = {**data, "cases": list(data["cases"])}
        self._recipe = data, where
        self._variants: dict[str, Design] = {}
        if data.get("variants") is not None:
            from failrate.spec.variants import build_variants

            self._variants = build_variants(data, where, labels or {}, open_spec)
            self.design: Design = next(iter(self._variants.values()))
            return
        if dig(data, "gate", "baseline_variant") is not None:
            cause = "`baseline_variant` names a variant, but there is no `variants`."
            raise where.at("gate", "baseline_variant").error(cause, "Add them, or remove it.")
        if labels:
            data = {**data, "system": with_labels(data.get("system"), labels)}
        self.design = build_design(data, where)

    @property
    def experiment_id(self) -> str:
        return self.design.experiment_id

    @property
    def cases(self) -> list[Case]:
        return [item.case for item in self.design.conditions if item.perturbation is None]

    def __repr__(self) -> str:
        return f"<Experiment {self.experiment_id}: {len(self.cases)} cases>"


def open_spec(path: Path) -> Where:
    if path.is_dir():
        path /= DEFAULT_SPEC
    document = read_yaml(path)
    if not isinstance(document.data, Mapping):
        raise BadInput(
            f"a spec is a mapping of keys to values, and this is {describe(document.data)}.",
            "`failrate init` writes one to start from.",
            file=path,
            line=1,
        )
    return Where(path.absolute().parent, document)


def id_in(data: JsonObject, where: Where) -> str:
    """The id that the experiment will have, without building it."""
    if (given := data.get("experiment_id")) is not None:
        return where.at("experiment_id").text(given)
    return where.document.path.stem if where.document.path else "experiment"


def _overridden(data: JsonObject, overrides: JsonObject) -> JsonObject:
    given = {key: value for key, value in overrides.items() if value is not None}
    if "cases" in given:
        data = {key: value for key, value in data.items() if key != "condition"}
    block, old = as_block(given.get("system")), data.get("system")
    if isinstance(block, Mapping) and isinstance(old, Mapping):
        given["system"] = {
            **{key: value for key, value in old.items() if key not in SYSTEMS},
            **block,
        }
    if given.get("capture") is True and data.get("capture"):
        del given["capture"]  # It is on already, perhaps with settings.
    trials = given.pop("trials", None)
    merged = {**data, **given}
    if trials is not None and isinstance(trial := merged.get("trial") or {}, Mapping):
        merged["trial"] = {**trial, "target_trials": trials}
    return merged
