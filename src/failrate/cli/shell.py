"""What every command shares: `--json`, errors in words, and exit codes."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Mapping
from enum import IntEnum
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from failrate.cli.streams import take_standard_output
from failrate.errors import BadInput, RunAborted
from failrate.jsondata import pretty
from failrate.programs.leaving import end_with_children, guarding_exit_code
from failrate.redaction import redact, register_environment_secrets
from failrate.text import inert, parse_rate

if TYPE_CHECKING:
    from rich.console import Console


class Exit(IntEnum):
    OK = 0
    GATE_FAILED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    NOT_MEASURED = 4
    INTERRUPTED = 130


class Output:
    """A command's standard output. Whatever else is written there goes to standard error."""

    def __init__(self, as_json: bool, full: bool = False) -> None:
        self.as_json = as_json
        self.full = full
        """Whether `--full` was given, to a command that has `full_option`."""
        self.emitted = False
        self.file: IO[str] = take_standard_output("utf-8" if as_json else sys.stdout.encoding)

    def emit(self, data: Mapping[str, Any], render: Callable[[Console], None]) -> None:
        """Print `data` under `--json`, and otherwise let `render` write for people."""
        self.emitted = True
        if self.as_json:
            self.file.write(pretty(dict(data)).decode())
        else:
            from failrate.report.terminal.console import make_console

            render(make_console(self.file))
        self.file.flush()

    def fail(self, code: Exit, message: str, /, **fields: object) -> Exit:
        register_environment_secrets()
        message = redact(message)
        click.echo(f"failrate: {inert(message)}", err=True)
        if self.as_json and not self.emitted:
            error = {"exit_code": int(code), "message": message, **fields}
            self.emit({"error": error}, lambda console: None)
        return code


def command(function: Callable[..., int | None]) -> Callable[..., None]:
    """Make `function(output, **options)` the body of a click command. It returns the exit code."""

    @click.option("--json", "as_json", is_flag=True, help="Print only JSON on standard output.")
    @functools.wraps(function)
    def shell(as_json: bool, **options: Any) -> None:
        register_environment_secrets()
        output = Output(as_json, options.pop("in_full", False))
        limit_exit = end_with_children()
        try:
            with guarding_exit_code():
                code = function(output, **options) or Exit.OK
        except BadInput as error:
            code = output.fail(Exit.BAD_INPUT, str(error), file=error.file, line=error.line)
        except RunAborted as error:
            code = output.fail(Exit.NOT_MEASURED, str(error), code=error.code)
        except KeyboardInterrupt:
            code = output.fail(Exit.INTERRUPTED, "interrupted.")
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            code = output.fail(Exit.NOT_MEASURED, f"{place}{error.strerror or error}.")
        except click.ClickException as error:
            code = output.fail(Exit.BAD_INPUT, error.format_message())
        except SystemExit as error:
            code = output.fail(Exit.NOT_MEASURED, f"your code called sys.exit({error.code!r}).")
        except Exception:
            import traceback

            # Python's own exit code for this is 1, which would read as a failed gate.
            report = f"an internal error, which is a bug in failrate:\n{traceback.format_exc()}"
            code = output.fail(Exit.NOT_MEASURED, report)
        with contextlib.suppress(OSError):
            output.file.close()
        limit_exit(int(code))
        sys.exit(int(code))

    return shell


class _RateType(click.ParamType):  # type: ignore[type-arg]  # It is generic only in newer clicks.
    name = "rate"

    def convert(self, value: Any, param: click.Parameter | None, ctx: Any) -> float:
        try:
            return parse_rate(value)
        except BadInput as error:
            self.fail(f"{error.cause} {error.remedy}", param, ctx)


RATE = _RateType()
"""An option that is written as 0.05 or 5%."""

FILE = click.Path(dir_okay=False, path_type=Path)

full_option = click.option(
    "--full", "in_full", is_flag=True, help="Print every figure and list, not only one screen."
)

out_option = click.option(
    "--out", metavar="DIR", help="The run's folder; by default a new one under runs/."
)
