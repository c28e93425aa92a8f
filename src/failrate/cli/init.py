"""`failrate init`."""

from __future__ import annotations

from pathlib import Path

import click

from failrate.cli.shell import Output, command
from failrate.errors import BadInput
from failrate.text import as_argument, command_line

_STARTER = Path(__file__).parent.parent / "bundled" / "starter"


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default=".")
@command
def init(output: Output, folder: Path) -> None:
    """Write a starter experiment.yaml, and the function that it measures, into DIR."""
    spec = folder / "experiment.yaml"
    if spec.exists():
        raise BadInput("this file already exists.", "Name another folder, or move it.", file=spec)
    code, number = folder / "app.py", 1
    while code.exists():
        code = folder / f"app_{(number := number + 1)}.py"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        code.write_bytes((_STARTER / "app.py").read_bytes())
        spec.write_bytes((_STARTER / spec.name).read_bytes().replace(b"app.py", code.name.encode()))
    except OSError as error:
        cause = f"this folder can't be written to: {error.strerror}."
        raise BadInput(cause, "Name another folder.", file=folder) from None
    run = command_line("run", as_argument(spec))
    message = f"Wrote {spec} and {code}.\nRun it with: {run}"
    output.emit(
        {"files": [str(spec), str(code)]}, lambda console: console.print(message, soft_wrap=True)
    )
