"""Parse and validate the blocks of a spec, with errors that name file, line, cause and remedy."""

from __future__ import annotations

import types
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ValidationError

from failrate.errors import BadInput
from failrate.experiment.usercode import UserCode
from failrate.files.yaml import Document, KeyPath
from failrate.kinds import (
    STRICT,
    Block,
    Kinds,
    blocks_in,
    describe,
    key_types,
    make_model,
    model_of,
)
from failrate.text import did_you_mean, suggest


class Model(BaseModel):
    """A top-level block of a spec, or a set of options. A kind's keys are a `Block` instead."""

    model_config = STRICT
    belongs_elsewhere: ClassVar[dict[str, str]] = {}
    """The remedy for each key that people put here by mistake."""


M = TypeVar("M", bound=BaseModel | Block)


@dataclass(frozen=True)
class Where:
    """A place in a spec. As a context manager, it gives that place to any `BadInput` within."""

    base: Path
    """The folder that paths are relative to."""
    document: Document = field(default_factory=Document)
    keys: KeyPath = ()
    sources: list[tuple[str, Any]] = field(default_factory=list)
    """The code and files that each section rests on, which a resumed run must find unchanged."""

    def at(self, *keys: str | int) -> Where:
        return replace(self, keys=(*self.keys, *keys))

    @property
    def name(self) -> str:
        parts = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.keys)
        return "".join(parts).lstrip(".") or "the spec"

    @property
    def line(self) -> int | None:
        return self.document.line(self.keys)

    def error(self, cause: str, remedy: str = "") -> BadInput:
        return BadInput(cause, remedy, file=self.document.path, line=self.line)

    def __enter__(self) -> Where:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, BadInput) and error.file is None and self.document.path:
            error.file, error.line = str(self.document.path), self.line

    def text(self, value: object) -> str:
        """The scalar here as it was typed, so that an id of 1.10 isn't 1.1."""
        if isinstance(value, str):
            return value
        if not isinstance(value, (int, float)):
            raise self.error(f"`{self.name}` should be text, not {describe(value)}.", "Quote it.")
        return self.document.typed.get(self.keys, str(value))

    def texts(self, values: object) -> list[str]:
        """The list here, or the one scalar, with each item as it was typed."""
        if isinstance(values, (list, tuple, set)):
            return [self.at(index).text(value) for index, value in enumerate(values)]
        return [self.text(values)]

    def load(self, target: object) -> UserCode:
        """Import the function or class that is named here."""
        with self:
            code = UserCode(target, self.base)
        self.sources.append((self._section, code))
        return code

    def path(self, name: str | Path) -> Path:
        """A file or folder that must exist, and whose content is part of the experiment."""
        path = (self.base / Path(str(name).replace("\\", "/")).expanduser()).absolute()
        if not path.exists():
            raise self.error(f"{name} doesn't exist.", f"Paths are relative to {self.base}.")
        self.sources.append((self._section, path))
        return path

    @property
    def _section(self) -> str:
        return "checks" if "checks" in self.keys else str(self.keys[0]) if self.keys else "spec"

    def one_of(self, block: object, kinds: Iterable[str], *, others: Iterable[str] = ()) -> str:
        """The one key of `block` that says what kind of thing it is."""
        kinds = list(kinds)
        choices = f"Give exactly one of: {', '.join(kinds)}."
        if not isinstance(block, Mapping):
            raise self.error(f"`{self.name}` should be a mapping, not {describe(block)}.", choices)
        found = [kind for kind in kinds if kind in block]
        if len(found) > 1:
            cause = f"`{self.name}` has both `{found[0]}` and `{found[1]}`."
            raise self.at(found[1]).error(cause, choices)
        if found:
            return found[0]
        for key in block:
            if key not in others and (hint := did_you_mean(str(key), kinds)):
                raise self.at(key).error(f"unknown key `{key}` in `{self.name}`.", hint)
        raise self.error(f"`{self.name}` doesn't say what kind it is.", choices)

    def kind_of(self, entry: object, kinds: Kinds[Any], common: type[Block] = Block) -> str:
        """Which of `kinds` the entry here is. All of them are imported only to explain an error."""
        misspelt = isinstance(entry, Mapping) and not any(key in kinds for key in entry)
        return self.one_of(entry, kinds, others=kinds.fields(common) if misspelt else ())

    def stray_key(
        self, entry: Mapping[str, Any], kind: str, kinds: Kinds[Any], common: type[Block] = Block
    ) -> str | None:
        """A key of the entry that is an option of other kinds only. An unknown key is refused."""
        known = key_types(kinds[kind].Keys).keys() | key_types(common).keys()
        if not (strays := [key for key in entry if key not in known]):
            return None
        self.parse(make_model("Entry", kinds.fields(common)), dict(entry))
        return strays[0]

    def keys_for(self, entry: Mapping[str, Any], kind: str, kinds: Kinds[Any]) -> dict[str, Any]:
        """The entry's values for the kind's `Keys`, validated.

        A block under the kind's own key is left as it was written, for its `build` to parse.
        """
        declared = kinds[kind].Keys
        given = {key: entry[key] for key in key_types(declared) if key in entry}
        left = {kind: given.pop(kind)} if blocks_in(key_types(declared)[kind]) else {}
        parsed = self.parse(declared, given)
        return {key: getattr(parsed, key) for key in given} | left

    def parse(self, block: type[M], data: object) -> M:
        """Validate `data`, and return an object with an attribute for each key of `block`."""
        model = _models_in(block)[0]
        try:
            return typing.cast("M", model.model_validate(data))
        except ValidationError as error:
            problems = error.errors(include_url=False)
            # A misspelt key also shows as a missing one, and the misspelling is the cause.
            problem = min(problems, key=lambda item: item["type"] != "extra_forbidden")
            raise self._explain(model, data, problem) from None

    def _explain(self, model: type[BaseModel], data: Any, problem: Any) -> BadInput:
        keys: list[str | int] = []
        for key in problem["loc"]:
            # Pydantic's locations also name the members of unions, which the data doesn't have.
            if (isinstance(data, Mapping) and key in data) or (
                isinstance(data, (list, tuple)) and isinstance(key, int)
            ):
                keys.append(key)
                data = data[key]
        where = self.at(*keys)
        last = problem["loc"][-1] if problem["loc"] else None
        if problem["type"] == "extra_forbidden":
            parent = self.at(*keys[:-1])
            inside = f" in `{parent.name}`" if parent.keys else ""
            remedy = None if keys[:-1] else getattr(model, "belongs_elsewhere", {}).get(str(last))
            remedy = remedy or suggest(str(last), _known_keys(model, keys[:-1]))
            return where.error(f"unknown key `{last}`{inside}.", remedy)
        if problem["type"] == "missing":
            return where.error(f"`{where.name}` has no `{last}`.", f"Add `{last}:`.")
        if problem["type"] == "value_error":
            cause, _, remedy = str(problem["ctx"]["error"]).partition("\n")
            return where.error(f"`{where.name}`: {cause}", remedy)
        wanted = problem["msg"].removeprefix("Input ").replace("a valid ", "a ")
        wanted = wanted.replace("a integer", "a whole number").replace("a string", "text")
        wanted = wanted.partition(", unable")[0].partition(", got")[0]
        if "dictionary" in wanted:
            wanted = "should be a mapping of keys to values"
        remedy = f"It {wanted}." if wanted.startswith("should") else f"{wanted}."
        return where.error(f"`{where.name}` can't be {describe(data)}.", remedy)


def _known_keys(model: type[BaseModel], keys: list[str | int]) -> list[str]:
    models = [model]
    for key in keys:
        if isinstance(key, str):
            fields = [item.model_fields.get(key) for item in models]
            models = [inner for found in fields if found for inner in _models_in(found.annotation)]
    return [info.alias or name for item in models for name, info in item.model_fields.items()]


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and not isinstance(annotation, types.GenericAlias):
        if issubclass(annotation, Block):
            return [model_of(annotation)]
        return [annotation] if issubclass(annotation, BaseModel) else []
    return [model for inner in typing.get_args(annotation) for model in _models_in(inner)]
