"""An experiment as it travels: its spec and its files, from which a worker builds it afresh.

Building it there finds programs and reads keys on that machine, and none of that is in a bundle.
"""

from __future__ import annotations

import hashlib
import io
import os
import pickle
import sys
import types
import zlib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cloudpickle

from failrate.api.cluster.files import File, Files, holds_key
from failrate.blocks import Where
from failrate.errors import BadInput
from failrate.experiment.parts import Design
from failrate.experiment.usercode import UserCode, describe_error
from failrate.records import Notice
from failrate.redaction import register_environment_secrets
from failrate.spec.design import build_design


class _Bundle(NamedTuple):
    files: dict[str, File]
    base: str
    working_folder: str
    import_path: list[str]
    spec: bytes
    """Pickled apart, since it may refer to modules among the files."""
    traits: dict[str, object]


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Marks each path object that points into the spec's folder, to be moved along with it."""

    def __init__(self, file: io.BytesIO, base: Path) -> None:
        super().__init__(file)
        self.base = base
        self.modules: set[str] = set()

    def persistent_id(self, value: object) -> str | None:
        if isinstance(value, (type, types.FunctionType)):
            self.modules.add(value.__module__)
        return str(value) if isinstance(value, Path) and value.is_relative_to(self.base) else None


class _Unpacker(pickle.Unpickler):
    folder: Path

    def persistent_load(self, path: str) -> Path:
        return _moved(path, self.folder)


def _moved(path: str, folder: Path) -> Path:
    """The whole path is kept under `folder`, so that `../shared` leads where it did."""
    return folder.joinpath("files", *Path(path).parts[1:])


def pack(design: Design) -> tuple[bytes, list[Notice]]:
    assert design.recipe is not None
    data, where = design.recipe
    register_environment_secrets()  # Importing the user's files may have loaded more of them.
    spec, modules = _pickled((data, where.document), where)
    files = Files(where, modules)
    folders = {parent for path in files.chosen if path.suffix == ".py" for parent in path.parents}
    bundle = _Bundle(
        {str(path): file for path, file in files.chosen.items()},
        str(where.base),
        os.getcwd(),
        [entry for entry in map(os.path.abspath, sys.path) if Path(entry) in folders],
        spec,
        _traits(design, where),
    )
    return zlib.compress(pickle.dumps(bundle), 1), files.notices()


def _traits(design: Design, where: Where) -> dict[str, object]:
    """What the manifest states, and a worker might find otherwise."""
    named = [code for _, code in where.sources if isinstance(code, UserCode) and code.reference]
    files = {f"the code of {code.reference}": code.file for code in named}
    return {
        "the model's name": design.system.controlled().get("model"),
        **{
            name: hashlib.sha256(file.read_bytes()).digest()
            for name, file in files.items()
            if file and file.suffix == ".py" and file.is_file()
        },
    }


def _pickled(spec: object, where: Where) -> tuple[bytes, set[str]]:
    packer = _Packer(buffer := io.BytesIO(), where.base)
    try:
        packer.dump(spec)
    except Exception as error:
        raise BadInput(
            f"the experiment can't be sent to a cluster: {describe_error(error)}",
            'Name its functions as "file.py:name".',
        ) from None
    if holds_key(buffer.getvalue()):
        raise where.error(
            "the experiment holds a key or a password, and those never travel to a cluster.",
            "Set it in the workers' environment. Write ${NAME} in a spec, or read os.environ "
            "inside the function.",
        )
    return buffer.getvalue(), packer.modules


def unpack(data: bytes, folder: Path) -> Design:
    """It changes the working folder and the import path, so it is for a process of its own."""
    bundle: _Bundle = pickle.loads(zlib.decompress(data))
    for name, file in bundle.files.items():
        _write(_moved(name, folder), file)
    for name in (bundle.base, bundle.working_folder):
        _moved(name, folder).mkdir(parents=True, exist_ok=True)
    os.chdir(_moved(bundle.working_folder, folder))
    sys.path[:0] = [str(_moved(entry, folder)) for entry in bundle.import_path]
    unpacker = _Unpacker(io.BytesIO(bundle.spec))
    unpacker.folder = folder
    spec, document = unpacker.load()
    document = replace(document, path=document.path and Path(document.path.name))
    design = build_design(spec, where := Where(_moved(bundle.base, folder), document))
    for name, found in _traits(design, where).items():
        if found != bundle.traits.get(name):
            raise BadInput(
                f"{name} isn't what it is on the driver, so the manifest would be wrong.",
                "Give the workers the same packages and variables.",
            )
    return design


def _write(path: Path, file: File) -> None:
    (path if file.content is None else path.parent).mkdir(parents=True, exist_ok=True)
    if isinstance(file.content, str):
        path.symlink_to(file.content)
    elif file.content is not None:
        path.write_bytes(file.content)
        path.chmod(file.mode & 0o777)
