"""Find the user's functions and classes by `file.py:name` or `package.module:name`."""

from __future__ import annotations

import functools
import hashlib
import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from failrate.errors import BadInput
from failrate.experiment import checkouts
from failrate.redaction import redact, register_environment_secrets
from failrate.text import suggest

_OURS = str(Path(__file__).parent.parent) + os.sep
_loaded: dict[Path, tuple[bytes, ModuleType]] = {}


class UserCode:
    """A function or class of the user's. Where it has a name, it is pickled as that name.

    So each worker process imports the file for itself, and shares no state with the others.
    """

    def __init__(
        self, target: Any, base: Path | None = None, checkout: checkouts.Checkout | None = None
    ) -> None:
        self.base = base or Path.cwd()
        self.checkout = checkout or checkouts.active()
        self.reference = target if isinstance(target, str) else None
        self.file: Path | None = None
        self.target: Any = target
        if self.reference is not None:
            with checkouts.using(self.checkout):
                self.target, self.file = _resolve(self.reference, self.base)
        if not callable(self.target):
            raise BadInput(
                f"`{self.reference or target}` is a {type(self.target).__name__}, "
                "which can't be called.",
                "Name a function or a class.",
            )

    @property
    def name(self) -> str:
        return getattr(self.target, "__name__", None) or type(self.target).__name__

    @property
    def is_async(self) -> bool:
        return any(
            inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
            for function in (self.target, type(self.target).__call__)
        )

    @property
    def parameters(self) -> list[str]:
        try:
            return list(inspect.signature(self.target).parameters)
        except ValueError:
            return []

    def accepts(self, count: int) -> bool:
        """Whether it can be called with this many arguments. Built-ins may not say: then yes."""
        try:
            inspect.signature(self.target).bind(*range(count))
        except TypeError:
            return False
        except ValueError:
            pass
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return UserCode, (self.reference or self.target, self.base, self.checkout)


def innermost(function: Any) -> Any:
    """The function under any `functools.partial`."""
    while isinstance(function, functools.partial):
        function = function.func
    return function


def describe_error(error: BaseException) -> str:
    try:
        message = str(error).strip()
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def user_traceback(error: BaseException) -> str:
    """The traceback, from the first frame that isn't failrate's."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_OURS):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames, limit=-30))


def _resolve(reference: str, base: Path) -> tuple[Any, Path | None]:
    place, _, name = (part.strip() for part in reference.rpartition(":"))
    place = place.removesuffix(":")
    if not place or not name:
        raise BadInput(
            f"`{reference}` doesn't name a function.",
            "Write it as file.py:name or package.module:name.",
        )
    found: Any = _import(place, base)
    file = getattr(found, "__file__", None)
    for part in name.split("."):
        if not hasattr(found, part):
            home = getattr(found, "__name__", None)
            known = [
                key
                for key, value in getattr(found, "__dict__", {}).items()
                if callable(value) and getattr(value, "__module__", None) == home
            ]
            raise BadInput(f"{place} has no `{name}`.", suggest(part, known) or "Define it there.")
        found = getattr(found, part)
    return found, Path(file) if file else None


def _import(place: str, base: Path) -> ModuleType:
    is_file = place.endswith(".py")
    path = (base / os.path.expanduser(place.replace("\\", "/"))).resolve()
    if is_file and not path.is_file():
        raise BadInput(f"there is no file {place}.", f"Paths are relative to the spec, in {base}.")
    for folder in (base, path.parent) if is_file else (base,):
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
    try:
        importlib.invalidate_caches()
        return _import_file(path, base) if is_file else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        refusal, text = _import_error(place, error), user_traceback(error)
        raise refusal from (error if redact(text) == text else None)


def _package_of(path: Path, base: Path) -> str | None:
    """The package that a file's relative imports refer to."""
    root = path.parent
    while (root / "__init__.py").exists() and root != root.parent:
        root = root.parent
    if root == path.parent and path.is_relative_to(base.resolve()):
        root = base.resolve()
    if str(root) not in sys.path:
        sys.path.append(str(root))
    return ".".join(path.parent.relative_to(root).parts) or None


def _import_file(path: Path, base: Path) -> ModuleType:
    """Import once for as long as the file stays the same, under its own name if that is free."""
    source = path.read_bytes()
    if path in _loaded and _loaded[path][0] == source:
        return _loaded[path][1]
    name = path.stem
    module = sys.modules.get(name)
    same_file = module is not None and getattr(module, "__file__", None) == str(path)
    if module is None or not same_file or path in _loaded:
        if not same_file and (module is not None or name in sys.stdlib_module_names):
            name = f"{name}_{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            if b"from ." in source and (package := _package_of(path, base)):
                importlib.import_module(package)
                module.__package__, module.__spec__ = package, None
            # Not through the loader: its bytecode cache misses an edit within the same second.
            exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    _loaded[path] = source, module
    return module


def _import_error(place: str, error: BaseException) -> BadInput:
    where = ""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((_OURS, "<")) and "importlib" not in frame.filename
    ]
    if frames:
        where = f" at {os.path.basename(frames[0].filename)}:{frames[0].lineno}"
    remedy = "Fix that, so that the file can be imported without running anything."
    if isinstance(error, ModuleNotFoundError):
        remedy = f"Check the name, or install it for this Python ({sys.executable})."
    register_environment_secrets()  # The import may have loaded a .env file.
    return BadInput(f"importing {place} failed{where}: {redact(describe_error(error))}", remedy)
