"""Run the real command in a subprocess."""

import json
import os
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
FAILRATE = [sys.executable, "-m", "failrate"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def environment(**extra):
    """The venv's programs come first on PATH, as they would for a user who activated it."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, "PATH": path, **extra}


def rows(text):
    """The rows that a terminal needs. It redraws the progress line in place, where a log can't."""
    lines = [line for line in text.splitlines() if not re.match(r"[\d,/]+ trials, ", line)]
    return sum(max(1, -(-len(line) // 80)) for line in lines)


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"bare {constant} in JSON")

    return json.loads(text, parse_constant=refuse)


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return strict_json(self.out)

    @property
    def words(self):
        """Both streams, with line wrapping undone."""
        return " ".join(f"{self.out} {self.err}".split())


class Project:
    """A user's folder."""

    def __init__(self, path):
        self.path = path

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def failrate(self, *args, code=0, env=None):
        """Run a command, which must end with `code` (None for any) and without a traceback."""
        done = subprocess.run(
            [*FAILRATE, *map(str, args)],
            cwd=self.path,
            env=environment(**(env or {})),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=200,
        )
        assert code in (None, done.returncode), f"{done.returncode}\n{done.stdout}\n{done.stderr}"
        assert "Traceback (most recent" not in done.stderr, done.stderr
        return Finished(done.returncode, done.stdout, done.stderr)

    def start(self, *args, env=None, **options):
        return subprocess.Popen(
            [*FAILRATE, *map(str, args)],
            cwd=self.path,
            env=environment(**(env or {})),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options},
        )

    def records(self, folder="out"):
        lines = (self.path / folder / "trial_records.jsonl").read_bytes().split(b"\n")
        return [strict_json(line) for line in lines if line]
