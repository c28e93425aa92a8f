"""The command line. Each command is a module here, imported only when it is used."""

from __future__ import annotations

import importlib

import click

from failrate._version import __version__
from failrate.cli.streams import prepare_streams
from failrate.cli.tuning import skip_last_collection, tune_for_analysis

_COMMANDS = {
    "demo": "Run a small built-in experiment.",
    "init": "Write a starter experiment.yaml.",
    "run": "Run an experiment.",
    "baseline": "Run an experiment, and write a baseline file to gate against.",
    "report": "Say how often a run, or another tool's results, failed.",
    "show": "Read trials, with their evidence and verdicts.",
    "replay": "Run a stored trial again, with no model call.",
    "explain": "Find the model call that decided a failure.",
    "compare": "Show what changed between two runs.",
    "gate": "Pass or fail a run against a baseline or a limit.",
    "history": "Put runs in order of date, and find where the failure rate changed.",
    "plan": "Work out how many trials a question needs.",
    "remeasure": "Apply checks again to a run's stored evidence.",
    "calibrate": "Compare a run's verdicts with labels.",
    "probe": "Measure whether a model can drive an agent loop.",
    "export": "Write trials, cases, a baseline or a labelling sheet.",
}
_RUN_NO_USER_CODE = {"report", "show", "compare", "gate", "history", "plan", "calibrate", "export"}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            if not ctx.resilient_parsing and not cmd_name.startswith("-"):
                from failrate.text import suggest

                ctx.fail(f"No such command {cmd_name!r}. {suggest(cmd_name, _COMMANDS)}")
            return None
        command: click.Command = getattr(
            importlib.import_module(f"failrate.cli.{cmd_name}"), cmd_name
        )
        return command

    def invoke(self, ctx: click.Context) -> object:
        as_json = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if as_json:
                import json

                report = {"error": {"exit_code": 2, "message": error.format_message()}}
                click.echo(json.dumps(report, indent=2))
            raise

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="failrate")
@click.pass_context
def cli(context: click.Context) -> None:
    """How often an LLM application fails, and how sure that figure is.

    \b
    Exit codes: 0 done, and any gate passed; 1 a gate failed; 2 bad input;
    3 a gate is inconclusive; 4 couldn't measure; 130 interrupted.
    """
    if context.invoked_subcommand in _RUN_NO_USER_CODE:
        tune_for_analysis()
        skip_last_collection()


def main() -> None:
    prepare_streams()
    cli(prog_name="failrate")
