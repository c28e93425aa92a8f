"""A command as a spec writes it: its key's type, and the `Program` that is built from it."""

from __future__ import annotations

import logging
import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from failrate.experiment.templates import Template
from failrate.kinds import Schema, describe
from failrate.programs.running import Program, beside, split_option
from failrate.redaction import mask_settings
from failrate.text import inert

if TYPE_CHECKING:
    from failrate.blocks import Where

CommandSpec = Annotated[
    Any,
    Schema(
        {
            "type": ["array", "string"],
            "items": {"type": ["string", "number", "boolean"]},
            "examples": [["python", "agent.py"]],
        }
    ),
]

_SCRIPTS = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".sql")
_INTERPRETER = re.compile(r"python[\d.]*|node|deno|bun|ruby|perl|php|(ba|z|da)?sh")
_SHELL_WORDS = re.compile(r"\|\|?|&&?|;|\d?>.*|<")
# Only our own names make a template: other programs' arguments hold double braces too.
_TEMPLATE = re.compile(r"\{\{\s*(case|input|trial|env)\b")


def build_program(raw: object, where: Where, *, pin_data: bool) -> Program:
    """The program that a command names, with its scripts noted for the code hashes.

    With `pin_data`, a resumed run must find every file it names unchanged, not only scripts.
    """
    words = _words(raw, where)
    fixtures = [path for path in fixtures_of(where) if path.is_dir()]
    program = _find_program(words[0], fixtures, where)
    interprets = bool(_INTERPRETER.fullmatch(os.path.basename(words[0])))
    arguments: list[str | Template] = [program]
    variables = {}
    for index, word in enumerate(words[1:], 1):
        if _TEMPLATE.search(word):
            arguments.append(_template(words, index, where))
            continue
        arguments.append(word)
        name = split_option(word)[1]
        if any(os.path.lexists(folder / name) for folder in fixtures if not os.path.isabs(name)):
            continue
        is_script = name.endswith(_SCRIPTS) and not re.search(r"\s", name)
        if os.path.isfile(where.base / name):
            if is_script or (pin_data and beside(where.base, name)):
                where.path(name)
        elif interprets and index == 1 and is_script:
            where.at(index).path(name)
        elif interprets and words[index - 1] == "-m" and _pin_module(word, where):
            known = os.environ.get("PYTHONPATH")
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(where.base), known]))
    shown = mask_settings(shlex.join(words), lambda key: None)
    return Program(arguments, where.base.absolute(), shown, variables)


def build_check_program(raw: object, where: Where) -> tuple[Program, tuple[int, Path] | None]:
    """A check's program, and the position and file of a script beside the spec, if it runs one.

    Any other name means a file in the trial's folder, even a missing one: a file beside the spec
    must not stand in for what the system should have made.
    """
    words = _words(raw, where)
    arguments: list[str | Template] = [
        _template(words, index, where) if index and _TEMPLATE.search(word) else word
        for index, word in enumerate(words)
    ]
    installed = _on_path(words[0])
    arguments[0] = installed or os.path.expanduser(words[0])
    at = int(len(words) > 1 and bool(_INTERPRETER.fullmatch(os.path.basename(words[0]))))
    name, script = words[at], None
    is_ours = (
        (at or not installed) and not os.path.isabs(name) and os.path.isfile(where.base / name)
    )
    if is_ours and not any(os.path.lexists(folder / name) for folder in fixtures_of(where)):
        script = at, where.path(name)
    if not (installed or script or os.path.dirname(words[0])):
        note = "Note: a check's program `%s` wasn't found. Without it, trials will be invalid."
        logging.getLogger("failrate").warning(note, inert(words[0]))
    shown = mask_settings(shlex.join(words), lambda key: None)
    return Program(arguments, where.base.absolute(), shown, looks_beside_spec=False), script


def fixtures_of(where: Where) -> list[Path]:
    """The files and folders that the spec's environment names."""
    named = (path for section, path in where.sources if section == "environment")
    return [path for path in named if isinstance(path, Path)]


def _on_path(name: str) -> str | None:
    """The program of this name on PATH, or beside this Python."""
    search = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    found = None if os.path.dirname(name) else shutil.which(name, path=search)
    return found and os.path.abspath(found)


def split_words(line: str) -> list[str]:
    """A command's words, split as a shell would. On Windows a backslash is part of a path."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape = ""
    return list(lexer)


def _words(raw: object, where: Where) -> list[str]:
    remedy = "Write it as a list: [python, agent.py]."
    if isinstance(raw, str):
        try:
            words = split_words(raw)
        except ValueError as error:
            raise where.error(f"the command can't be split into words: {error}.", remedy) from None
        if operator := next(filter(_SHELL_WORDS.fullmatch, words), None):
            raise where.error(
                f"the command holds `{operator}`, but it runs without a shell.",
                "Put it in a script, or write [sh, -c, 'the whole line'].",
            )
    elif isinstance(raw, (list, tuple)):
        words = [
            os.fspath(word) if isinstance(word, os.PathLike) else where.at(index).text(word)
            for index, word in enumerate(raw)
        ]
    else:
        raise where.error(f"`{where.name}` can't be {describe(raw)}.", remedy)
    if not words or not words[0].strip() or any("\0" in word for word in words):
        raise where.error(f"`{where.name}` names no program that can be run.", remedy)
    return words


def _find_program(name: str, fixtures: Collection[Path], where: Where) -> str:
    """The program's path: on PATH or beside this Python, in a fixture, or beside the spec."""
    if found := _on_path(name):
        return found
    for folder in (*fixtures, where.base):
        path = folder / os.path.expanduser(name)
        if not os.path.isfile(path):
            continue
        if not os.access(path, os.X_OK):
            remedy = f"Run `chmod +x {shlex.quote(name)}`, or put its interpreter before it."
            raise where.error(f"{name} isn't executable.", remedy)
        if os.path.isabs(os.path.expanduser(name)) and not name.endswith(_SCRIPTS):
            return str(path)
        if folder != where.base and not os.path.isabs(name):
            return os.path.join(os.curdir, name)
        return str(where.path(name))
    remedy = f"Install it, or give its path. Paths are relative to {where.base}."
    if " " in name:
        remedy = "Give each argument as an item of its own: [python, agent.py]."
    raise where.error(f"the program `{name}` wasn't found.", remedy)


def _template(words: list[str], index: int, where: Where) -> Template:
    where = where.at(index)
    interprets = _INTERPRETER.fullmatch(os.path.basename(words[0]))
    if interprets and re.fullmatch(r"-[a-z]?[ce]", words[index - 1]):
        raise where.error(
            "a template inside a script's text would run a case's words as code.",
            "Pass it as an argument: [sh, -c, 'echo \"$1\"', sh, '{{ input }}'].",
        )
    with where:
        return Template(words[index])


def _pin_module(module: str, where: Where) -> bool:
    """Whether `python -m` names a module beside the spec."""
    stem = module.replace(".", "/")
    names = [name for name in (f"{stem}.py", f"{stem}/__main__.py") if beside(where.base, name)]
    for name in names:
        where.path(name)
    return bool(names)
