"""The `command` check: a program, such as hidden tests, exits with 0 in the trial's folder.

What it did is kept under `commands` in the evidence, beside a hash of the command and its files.
A stored trial is judged from that, and only by a check with the same hash.
"""

from __future__ import annotations

import hashlib
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from failrate.errors import BadInput, MeasurementError
from failrate.experiment.case import Case, Evidence, Verdict
from failrate.experiment.parts import Check
from failrate.experiment.trial import Trial
from failrate.files.text import unreadable
from failrate.jsondata import TRUNCATED, JsonObject, digest, objects
from failrate.kinds import Block, Key, Names
from failrate.programs import runners
from failrate.programs.command_line import CommandSpec, build_check_program, fixtures_of
from failrate.programs.folders import copy_into, entries_of, make_folder, path_for, remove
from failrate.programs.processes import describe_exit
from failrate.programs.running import Finished, Program, kill_strays
from failrate.redaction import mask_settings, redact
from failrate.text import clip, listing

if TYPE_CHECKING:
    from failrate.blocks import Where

MAX_KEPT = 16_000
"""Characters that the evidence keeps from the end of each of the two outputs."""

_NOT_STORED = (
    "this trial has no result for this command with these `files`, and its folder is gone. "
    "Undo the change to the check, or run the experiment again."
)


class _Plan(NamedTuple):
    """The check as it applies to one case."""

    words: list[str]
    files: list[Path]
    content: str
    """The hash of the files, and of a script beside the spec."""
    hash: str


@dataclass(kw_only=True, eq=False)
class CommandCheck(Check):
    kind = "command"
    instant = False
    may_hold_secrets = True

    class Keys(Block):
        command: CommandSpec = Key(
            None,
            description="A program to run in the trial's folder. Exit code 0 passes. Only the "
            "program, or the script after an interpreter, may be a file beside the "
            "spec.",
        )
        files: Names = Key(
            [],
            description="For `command`: folders or files to copy in first, replacing any of the "
            "same name.",
        )
        timeout: float | None = Key(
            None, gt=0, description="For command: seconds after which it has failed."
        )

    program: Program
    script: tuple[int, Path] | None
    """The argument that names a script beside the spec: its position, and the file."""
    files: Sequence[str]
    where: Where | None
    plans: dict[str, _Plan] = field(default_factory=dict)

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        if "of" in fields:
            raise BadInput("`of` doesn't apply to a `command` check.", "Remove it.")
        program, script = build_check_program(value, where)
        place = replace(where, keys=(*where.keys[:-1], "files"))
        files = place.texts(fields.pop("files", []))
        fields = {"name": clip(f"command {program.shown}", 80), **fields}
        limit = fields.pop("timeout", None)
        check = cls(program=program, script=script, files=files, where=place, **fields)
        check.time_limit = limit
        return check

    def __getstate__(self) -> JsonObject:
        return {**vars(self), "where": None}

    @property
    def reads(self) -> frozenset[str]:
        return frozenset({"state"})

    def prepare(self, case: Case) -> None:
        if case.id in self.plans:
            return
        assert self.where is not None
        files = [path_for(name, case, self.where) for name in self.files]
        same = next((plan for plan in self.plans.values() if plan.files == files), None)
        if same is None:
            _refuse_unusable(files, self.where)
        content = same.content if same else self._content(files)
        words = self.program.words_for(case)
        masked = mask_settings(words, lambda key: None)  # As a stored spec gives them.
        self.plans[case.id] = _Plan(
            words, files, content, digest([masked, content, self.time_limit])
        )

    def _content(self, files: list[Path]) -> str:
        try:
            return digest([sorted(_hashes(path)) for path in (*files, *(self.script or ())[1:])])
        except OSError as error:
            raise unreadable(Path(error.filename), error) from None

    async def measure(self, evidence: Evidence, trial: Trial) -> Verdict:
        plan = self.plans[evidence.case.id]
        known = [*evidence.commands, *trial.attached.get("commands", ())]
        same = [result for result in known if result.get("hash") == plan.hash]
        if own := [result for result in same if result.get("check") == self.name]:
            return _verdict(own[0])
        if trial.folder:
            return self._conclude(plan, trial, await self._run(plan, evidence, trial))
        if not same:
            raise MeasurementError(_NOT_STORED)
        return _verdict(same[0])

    def out_of_time(self, evidence: Evidence, trial: Trial) -> Verdict:
        result = {"exit_code": None, "failure": f"timed out after {self.time_limit:g} s"}
        return self._conclude(self.plans[evidence.case.id], trial, result)

    def _conclude(self, plan: _Plan, trial: Trial, result: JsonObject) -> Verdict:
        shown = mask_settings(shlex.join(plan.words), lambda key: None)
        result = {"check": self.name, "command": shown, "hash": plan.hash, **result}
        trial.attach(commands=[*trial.attached.get("commands", ()), result])
        return _verdict(result)

    async def _run(self, plan: _Plan, evidence: Evidence, trial: Trial) -> JsonObject:
        changed = {
            entry["path"][0]: entry["change"]
            for entry in objects(evidence.changes)
            if entry["path"]
        }
        hooks = _hooks(plan, [path for path, change in changed.items() if change == "added"])
        kill_strays("system", trial)
        program = await trial.call(self._set_up, plan, hooks, trial.workdir)
        try:
            finished = await program.run(trial, "", owner="check", quiet=True)
        except OSError as error:
            why = f"`{plan.words[0]}` couldn't start: {error.strerror}"
            name = os.path.normpath(plan.words[0])
            if name in changed and not self._brings(plan, name):
                return {"exit_code": None, "failure": f"{why} (the system {changed[name]} it)"}
            return {"exit_code": None, "error": why}
        finally:
            kill_strays("check", trial)
        result = {
            "exit_code": finished.code,
            "stdout": _end_of(finished.output),
            "stderr": _end_of(finished.errors),
            **({"removed": hooks} if hooks else {}),
        }
        if missing := runners.missing_program(plan.words, finished):
            result["error"] = f"`{missing}` isn't installed"
        elif failure := _why_failed(plan.words, finished):
            note = f" (run without {listing(hooks)}, which the system added)" if hooks else ""
            result["failure"] = failure + note
        return result

    def _brings(self, plan: _Plan, name: str) -> bool:
        return any(
            (path / name).exists() if path.is_dir() else Path(name) == Path(path.name)
            for path in plan.files
        )

    def _set_up(self, plan: _Plan, hooks: list[str], workdir: Path) -> Program:
        """Copy the files in, and give the program to run."""
        if self._content(plan.files) != plan.content:
            raise MeasurementError("its `files` or its script have changed during the run.")
        make_folder(workdir)
        for name in hooks:
            remove(workdir / name)
        for path in plan.files:
            copy_into(path, workdir, replacing=True)
        # Python would run bytecode that the system left in place of the source beside it.
        for parent, folders, _ in os.walk(workdir):
            if "__pycache__" in folders:
                folders.remove("__pycache__")
                make_folder(Path(parent))
                remove(Path(parent, "__pycache__"))
        if self.script is None or self._brings(plan, plan.words[self.script[0]]):
            return self.program
        arguments = list(self.program.arguments)
        arguments[self.script[0]] = str(self.script[1])
        return replace(self.program, arguments=arguments)


def _refuse_unusable(files: list[Path], where: Where) -> None:
    fixtures = {os.path.abspath(path) for path in fixtures_of(where)} if files else set()
    for path in files:
        real = Path(os.path.abspath(path))
        if not fixtures.isdisjoint(map(str, (real, *real.parents))):
            raise where.error(
                f"{path.name} is in the environment's folder, so the system would see it.",
                "Keep the files of a check outside that folder.",
            )
        if where.document.path and where.base.resolve().is_relative_to(path.resolve()):
            raise where.error("`files` names a folder that holds the spec.", "Name one within it.")
        if not any(_hashes(path)):
            raise where.error(f"{path.name} holds no file.", "Put the tests in it.")


def _hashes(source: Path) -> Iterator[tuple[str, str]]:
    for name, original, link in entries_of(source):
        if "__pycache__" not in name.parts and (link or original.is_file()):
            data = link.encode() if link else original.read_bytes().replace(b"\r\n", b"\n")
            yield ascii(name.as_posix()), hashlib.sha256(data).hexdigest()


def _hooks(plan: _Plan, added: list[str]) -> list[str]:
    """The files that the system added and that would run in place of the tests, or steer them."""
    module = runners.tool_module(plan.words)
    shadows = [f"{module}{end}" for end in (".py", ".pyc", "/__init__.py", "")] if module else []
    hooks = ("conftest.py",) if plan.files else ()
    inside = [path for path in added if not os.path.isabs(path) and ".." not in Path(path).parts]
    return [path for path in inside if path in shadows or os.path.basename(path) in hooks]


def _why_failed(words: list[str], finished: Finished) -> str | None:
    if not finished.code:
        why = runners.why_untested(words, finished)
        return why and f"exited with code 0, but {why}"
    test = runners.first_failure(finished)
    ending = describe_exit(finished.code)
    return f"{ending}: {clip(redact(test), 300)}" if test else finished.describe()


def _end_of(text: str) -> str:
    text = redact(text)
    lost = len(text) - MAX_KEPT
    return f"{TRUNCATED}: {lost:,} characters]\n{text[lost:]}" if lost > 0 else text


def _verdict(result: JsonObject) -> Verdict:
    if result.get("error"):
        raise MeasurementError(f"{result['error']}.")
    return Verdict(
        result.get("exit_code") == 0 and not result.get("failure"), result.get("failure")
    )
