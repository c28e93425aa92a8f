"""Write the pages that are made from the code. With --check, fail if they are stale."""

import json
import sys
from pathlib import Path

import click

from failrate.cli import cli
from failrate.spec.schema import spec_schema

INTRO = """\
# Commands

This page is generated from `--help` by `make docs`. With `--json`, standard output holds only JSON,
whatever your code prints; if the command can't do its work, that is `{"error": {...}}`. Progress
and errors go to standard error.
"""


def sections(command: click.Command, name: str, parent: click.Context | None) -> list[str]:
    context = click.Context(command, parent, name, terminal_width=96, **command.context_settings)
    found = [f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"]
    if isinstance(command, click.Group):
        for inner in command.list_commands(context):
            found += sections(command.get_command(context, inner), inner, context)
    return found


def main() -> int:
    pages = {
        "commands.md": "\n".join([INTRO, *sections(cli, "failrate", None)]),
        "spec.schema.json": json.dumps(spec_schema(), indent=1) + "\n",
    }
    stale = False
    for name, text in pages.items():
        path = Path(__file__).with_name(name)
        if "--check" not in sys.argv:
            path.write_text(text, encoding="utf-8")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            print(f"docs/{name} is stale: run `make docs`.")
            stale = True
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
