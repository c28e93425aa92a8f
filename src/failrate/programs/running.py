"""Run a user's program as a subprocess of a trial, so that it can't hang or outlive the run."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from failrate.experiment.case import Case
from failrate.experiment.templates import Template
from failrate.experiment.trial import MAX_PRINTED, Trial
from failrate.jsondata import MAX_SIZE, TRUNCATED, as_text
from failrate.programs.processes import describe_exit, group_is_alive, kill_marked, kill_tree
from failrate.redaction import redact
from failrate.text import clip

MAX_OUTPUT = MAX_SIZE - 1_000
"""Bytes of standard output, leaving room for the mark that says how many more there were."""

_DRAIN_SECONDS = 0.25
"""How long to read on after a program's exit, if something that it started holds its pipes."""

_OPTION = re.compile(r"(--?[\w-]+=|@)?(.*)", re.DOTALL)


def split_option(argument: str) -> tuple[str, str]:
    """`--config=a.json` is the option `--config=` and what may be a file's name."""
    found = _OPTION.match(argument)
    assert found
    return found[1] or "", found[2]


def beside(base: Path, name: str) -> Path | None:
    """The file that a relative name means in the spec's folder; or the folder, if it has a `/`."""
    if not name.strip("./") or os.path.isabs(name):
        return None
    path = os.path.join(base, name)
    return Path(path) if os.path.isfile(path) or ("/" in name and os.path.isdir(path)) else None


@dataclass(frozen=True)
class Finished:
    """The result of running a program. `cut` says that `output` reached the limit."""

    code: int
    output: str
    cut: bool
    errors: str

    def describe(self) -> str:
        """How it ended, and its last line of error output."""
        ending = describe_exit(self.code)
        lines = redact(self.errors.strip() or self.output[-MAX_PRINTED:].strip()).splitlines()
        if lines and re.fullmatch(r"Node\.js v[\d.]+", lines[-1]):
            lines = _thrown_in_node(lines[:-1]) or lines
        telling = [line for line in lines[-5:] if re.search(r"Error\b|ERROR|error:|FATAL", line)]
        return f"{ending}: {clip((telling or lines)[-1], 300)}" if lines else ending


def _thrown_in_node(lines: list[str]) -> list[str]:
    """The line that says what a crashed Node process threw. It follows the marked source line."""
    marks = [at for at, line in enumerate(lines) if re.fullmatch(r"\s*\^+\s*", line)]
    if marks:
        return [line for line in lines[marks[-1] + 1 :] if line.strip()][:1]
    return [line for line in lines if re.match(r"\[?\w*(Error|Exception)\b", line)][-1:]


def kill_strays(owner: str, trial: Trial) -> None:
    """Kill the daemons that a program left, which was run with this `owner` (Linux)."""
    kill_marked(f"FAILRATE_OWNER={owner}:{trial.workdir}\0")


@dataclass(frozen=True)
class Program:
    """An argument list, run without a shell in the trial's folder and in a group of its own."""

    arguments: Sequence[str | Template]
    base: Path
    """The spec's folder, where a file is looked for if the trial's folder doesn't hold it."""
    shown: str
    variables: Mapping[str, str] = field(default_factory=dict)
    looks_beside_spec: bool = True

    async def run(
        self,
        trial: Trial,
        stdin: str,
        *,
        names: Mapping[str, Any] | None = None,
        variables: Mapping[str, str] | None = None,
        may_leave_processes: bool = False,
        owner: str = "",
        quiet: bool = False,
    ) -> Finished:
        """Run the program to its end.

        What it leaves running is killed at once or, if it may leave any, when the run ends.
        Its error output counts as printed by the trial, unless it is `quiet` and ends by itself.
        """
        watcher = _Watcher(stdin.encode(errors="backslashreplace"), trial)
        try:
            await self.start(watcher, trial, names or {}, variables or {}, owner)
            await watcher.exited.wait()
            if not may_leave_processes and group_is_alive(watcher.pid):
                kill_tree(watcher.pid)
            await asyncio.wait([watcher.drained], timeout=_DRAIN_SECONDS)
        except BaseException:
            quiet = False
            if watcher.pid:
                kill_tree(watcher.pid)
                may_leave_processes = False
                await watcher.exited.wait()
            raise
        finally:
            finished = watcher.finish(quiet)
            if watcher.pid and not (may_leave_processes and group_is_alive(watcher.pid)):
                trial.release(watcher.pid)
        return finished

    async def start(
        self,
        protocol: asyncio.SubprocessProtocol,
        trial: Trial,
        names: Mapping[str, Any],
        variables: Mapping[str, str],
        owner: str,
    ) -> None:
        """Start the program. `protocol` gets its output, and must see that it ends."""
        await asyncio.get_running_loop().subprocess_exec(
            lambda: protocol,
            *self.resolved(trial, names),
            cwd=trial.workdir,
            env={**self._environment(trial, owner), **variables},
            start_new_session=True,
        )

    def prepare(self, case: Case) -> None:
        """Raise `BadInput` if `case` lacks something that the arguments name."""
        self.words_for(case)

    def words_for(self, case: Case) -> list[str]:
        """The arguments as far as the case decides them, and the same on every machine."""
        words = [
            as_text(word.render(**_names(case), env="")) if isinstance(word, Template) else word
            for word in self.arguments
        ]
        return [os.path.basename(words[0]) if os.path.isabs(words[0]) else words[0], *words[1:]]

    def resolved(self, trial: Trial, names: Mapping[str, Any]) -> list[str]:
        """The argument list, with templates filled in and files found.

        The trial's own copy of a file comes first, so that it never changes the original.
        """
        values = {**_names(trial.case, trial.repeat, trial.seed, str(trial.workdir)), **names}
        arguments = []
        for argument in self.arguments:
            if isinstance(argument, Template):
                arguments.append(as_text(argument.render(**values)))
                continue
            option, name = split_option(argument)
            path = beside(self.base, name) if self.looks_beside_spec else None
            own = path is None or os.path.lexists(trial.workdir / name)
            arguments.append(argument if own else f"{option}{path}")
        return arguments

    def _environment(self, trial: Trial, owner: str) -> dict[str, str]:
        """The variables that it runs with."""
        return {
            **os.environ,
            **self.variables,
            "FAILRATE_OWNER": f"{owner}:{trial.workdir}",
            "FAILRATE_CASE_ID": trial.case_id,
            "FAILRATE_REPEAT": str(trial.repeat),
            "FAILRATE_SEED": str(trial.seed),
            "FAILRATE_WORKDIR": str(trial.workdir),
            "FAILRATE_SPEC_DIR": str(self.base),
            "PWD": str(trial.workdir),
        }


def _names(case: Case, repeat: int = 0, seed: int = 0, workdir: str = "") -> dict[str, Any]:
    about = {"repeat": repeat, "seed": seed, "workdir": workdir}
    return {"case": case.to_dict(), "input": case.input, "trial": about}


class _Watcher(asyncio.SubprocessProtocol):
    """The asyncio protocol that collects a subprocess's output.

    Tells a program's exit from the closing of its pipes, which a child of it may hold open.
    """

    def __init__(self, stdin: bytes, trial: Trial) -> None:
        self.stdin = stdin
        self.trial = trial
        self.pid = 0
        self.transport: Any = None
        self.exited = asyncio.Event()
        self.drained: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.open_pipes = {1, 2}
        self.output = bytearray()
        self.output_lost = 0
        self.errors = bytearray()

    def connection_made(self, transport: Any) -> None:
        self.transport, self.pid = transport, transport.get_pid()
        self.trial.adopt(self.pid)
        pipe = transport.get_pipe_transport(0)
        pipe.write(self.stdin)
        pipe.close()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            room = MAX_OUTPUT - len(self.output)
            self.output += data[:room]
            self.output_lost += max(len(data) - room, 0)
        else:
            # More than a trial keeps, so that it is the trial that cuts and marks it.
            self.errors += data
            del self.errors[4 * MAX_PRINTED : -4 * MAX_PRINTED]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.open_pipes.discard(fd)
        if not self.open_pipes and not self.drained.done():
            self.drained.set_result(None)

    def process_exited(self) -> None:
        self.exited.set()

    def finish(self, quiet: bool) -> Finished:
        code = 0
        if self.transport is not None:
            code = self.transport.get_returncode()
            self.transport.close()
        output = self.output.decode("utf-8-sig", errors="backslashreplace")
        if self.output_lost:
            output += f"{TRUNCATED}: {self.output_lost:,} more bytes]"
        errors = self.errors.decode(errors="backslashreplace")
        if errors and not quiet:
            self.trial.print(errors)
        return Finished(code, output, bool(self.output_lost), errors[-MAX_PRINTED:])
