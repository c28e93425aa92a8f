"""Keep apart the Python modules of several copies of a project, in one process.

Python finds a module by its name alone, so main's `helper` and the branch's would be one module.
Here one copy at a time is *active*: its modules, import path, working folder and environment
variables are in force, and those of the others are put away.
"""

from __future__ import annotations

import builtins
import contextlib
import importlib
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from failrate.experiment.environ import set_variables

_NOBODYS = (Path(__file__).resolve().parent.parent, Path(os.__file__).resolve().parent)
_Variables = dict[str, str | None]


@dataclass(frozen=True)
class Checkout:
    """One copy of a project. Its paths are absolute, with no link in them."""

    root: Path
    folder: Path
    """Where its spec lies."""
    whole: bool = True
    """False for a folder that only holds one variant's code, and shares the rest of the project."""

    @property
    def import_folders(self) -> list[str]:
        """Where its top-level modules may lie."""
        upwards = [path for path in (self.folder, *self.folder.parents) if self.holds(path)]
        return [str(each) for path in upwards for each in (path, path / "src") if each.is_dir()]

    def holds(self, path: Path) -> bool:
        return path.is_relative_to(self.root)


@dataclass
class Checkouts:
    """All the copies that an experiment uses. The first is that of its own spec."""

    copies: Sequence[Checkout]
    undo: _Variables = field(default_factory=dict)
    """The old values of the environment variables that importing the first copy's code set."""

    def owner(self, path: Path) -> Checkout | None:
        """The innermost copy that holds a path."""
        holders = [copy for copy in self.copies if copy.holds(path)]
        return max(holders, key=lambda copy: len(copy.root.parts), default=None)

    def moved(self, path: Path, to: Checkout) -> Path:
        """The same place in another whole copy."""
        owner = self.owner(path)
        if owner is None or _is_installed(path) or not (owner.whole and to.whole):
            return path
        return to.root / path.relative_to(owner.root)

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        """Load an experiment's code. The first copy's modules are the ones that stay."""
        global _switch
        with contextlib.chdir(Path.cwd()):
            switch = _switch = _Switch(self, {})
            try:
                yield
            finally:
                self.undo, _switch = switch.variables_to_undo(), None
                sys.meta_path.remove(switch)

    @contextlib.contextmanager
    def in_worker(self, own: Checkout) -> Iterator[None]:
        """Load the code in a worker process, where the system's copy then stays active."""
        global _switch
        _switch = _Switch(self, self.undo)
        yield
        _switch.to(own)
        _switch.follow_imports()


def active() -> Checkout | None:
    return _switch.active if _switch else None


def using(copy: Checkout | None) -> contextlib.AbstractContextManager[None]:
    """Make a copy active for a while. With only one copy, this does nothing."""
    return _switch.using(copy) if _switch and copy else contextlib.nullcontext()


def at_home() -> contextlib.AbstractContextManager[None]:
    return using(_switch.home if _switch else None)


def _is_installed(path: Path) -> bool:
    return any(part.endswith("-packages") for part in path.parts) or any(
        map(path.is_relative_to, _NOBODYS)
    )


def _file_of(module: object) -> str | None:
    """A module's file, or the folder of a package that has none."""
    names = getattr(module, "__dict__", {})
    with contextlib.suppress(Exception):
        found = names.get("__file__") or next(iter(names.get("__path__", ())), None)
        return found if isinstance(found, str) else None
    return None


class _Switch:
    """Changes which copy is active. It is also an import finder, which keeps to that copy."""

    def __init__(self, checkouts: Checkouts, undo: _Variables) -> None:
        self._all = checkouts
        self.home = self.active = checkouts.copies[0]
        self._lock = threading.RLock()
        self._places: dict[str, Path | None] = {}
        self._modules: list[tuple[str, ModuleType, Checkout | None]] = []
        """The modules that are put away, with their names and owners."""
        self._names: dict[Checkout, set[str]] = {}
        self._paths: dict[Checkout, list[str]] = {}
        self._folders: dict[Checkout, Path] = {}
        here = Path.cwd().resolve()
        for copy in checkouts.copies:
            files = (name for each in copy.import_folders for name in os.listdir(each))
            self._names[copy] = {name.removesuffix(".py") for name in files}
            places = (checkouts.moved(p, copy) for p in map(self._place, sys.path) if p)
            own = (str(path) for path in places if checkouts.owner(path) == copy)
            self._paths[copy] = list(dict.fromkeys(own))
            there = checkouts.moved(here, copy)
            self._folders[copy] = there if there.is_dir() else copy.folder
        self._variables: dict[Checkout, _Variables] = {}
        self._plain = {k: v for k, v in {**os.environ, **undo}.items() if v is not None}
        self.to(self.home)
        sys.meta_path.insert(0, self)

    def _place(self, name: str | None) -> Path | None:
        """The real path, or None for what is installed and so serves every copy."""
        if not isinstance(name, str):
            return None
        if name not in self._places:
            path = Path(name).resolve()
            self._places[name] = None if _is_installed(path) else path
        return self._places[name]

    def _owner(self, name: str | None) -> Checkout | None:
        return self._all.owner(place) if (place := self._place(name)) else None

    def _sees(self, owner: Checkout | None) -> bool:
        return owner in (None, self.active) or (owner == self.home and not self.active.whole)

    def _belongs(self, name: str, owner: Checkout | None) -> bool:
        """Whether a module may be in `sys.modules`. A shared one gives way to a namesake."""
        has_own = name.partition(".")[0] in self._names[self.active]
        return owner == self.active or (self._sees(owner) and not has_own)

    def variables_to_undo(self) -> _Variables:
        now, plain = dict(os.environ), self._plain
        return {
            name: plain.get(name) for name in {*now, *plain} if now.get(name) != plain.get(name)
        }

    def to(self, copy: Checkout) -> None:
        undo = self.variables_to_undo()
        self._variables[self.active] = {name: os.environ.get(name) for name in undo}
        set_variables({**undo, **self._variables.get(copy, {})})
        self.active = copy
        self._swap_modules()
        self._swap_path()
        os.chdir(self._folders[copy])

    def _swap_modules(self) -> None:
        away = self._modules
        present = [
            (name, module, self._owner(file))
            for name, module in list(sys.modules.items())
            if name != "__main__" and self._place(file := _file_of(module))
        ]
        self._modules = []
        for name, _, owner in present:
            if not self._belongs(name, owner):
                self._modules.append((name, sys.modules.pop(name), owner))
        for name, module, owner in away:
            if self._belongs(name, owner):
                sys.modules[name] = module
            else:
                self._modules.append((name, module, owner))

    def _swap_path(self) -> None:
        shared = []
        for entry in sys.path:
            if (owner := self._owner(entry)) is None:
                shared.append(entry)
            elif (real := str(self._place(entry))) not in self._paths[owner]:
                self._paths[owner].insert(0, real)
        project = [] if self.active.whole else self._paths[self.home]
        sys.path[:] = [*self._paths[self.active], *project, *shared]

    @contextlib.contextmanager
    def using(self, copy: Checkout) -> Iterator[None]:
        if (before := self.active) == copy:
            yield
            return
        with contextlib.chdir(Path.cwd()):
            self.to(copy)
            try:
                yield
            finally:
                self.to(before)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Where a name leads to another copy or to an installed one, take the active copy's."""
        if path is not None or name in sys.stdlib_module_names or name == "failrate":
            return None
        finders = [f for f in sys.meta_path if f is not self and hasattr(f, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)
        file = next(iter(spec.submodule_search_locations or ()), spec.origin) if spec else None
        if file is None or not os.path.exists(file):
            return spec
        if (place := self._place(file)) is None:
            own = PathFinder.find_spec(name, self.active.import_folders)
            is_package = own and own.origin and own.submodule_search_locations
            return own if is_package and self.active.whole else spec
        owner = self._all.owner(place)
        if owner is None or self._sees(owner) or not owner.whole:
            return spec
        whole = self.active if self.active.whole else self.home
        if own := PathFinder.find_spec(name, [str(self._all.moved(place, whole).parent)]):
            return own
        raise ModuleNotFoundError(
            f"`{name}` isn't in {whole.root}, and the one in {owner.root} is another variant's",
            name=name,
        )

    def follow_imports(self) -> None:
        """Have an import inside a function use its own file's copy, whoever calls the function.

        The system calls the environment's methods, and those may be of another copy.
        """
        plain_import, plain_import_module = builtins.__import__, importlib.import_module

        def as_callers(function: Any) -> Any:
            def follow(*arguments: Any, **keywords: Any) -> Any:
                owner = self._owner(sys._getframe(1).f_globals.get("__file__"))
                if owner is None:
                    return function(*arguments, **keywords)
                with self._lock, self.using(self.active if self._sees(owner) else owner):
                    return function(*arguments, **keywords)

            return follow

        builtins.__import__ = as_callers(plain_import)
        importlib.import_module = as_callers(plain_import_module)


_switch: _Switch | None = None
