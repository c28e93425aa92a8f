"""Print what `replay` and `explain` found, in the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from failrate.analysis.shapes.replay import AboutATrial, ExplanationJson, ReplayJson
from failrate.records import Record
from failrate.report.terminal.layout import (
    print_command,
    print_hanging,
    print_table,
    print_warning,
    safe,
)
from failrate.report.terminal.trial import OVERVIEW, TrialPrinter
from failrate.report.words import replay as words

_LABEL_WIDTH = 12


def print_replay(console: Console, replay: ReplayJson) -> None:
    if not replay["stopped"]:
        record = Record(replay["record"])
        # What it printed has been shown as it happened.
        record["execution_metadata"] = {**record.execution, "printed": None}
        TrialPrinter(console, OVERVIEW).print(replay["trial"], record, {}, None)
    print_hanging(console, "", Text(safe(replay["sentence"]), "bold"))
    if not replay["reproduced"] and replay["recorded"]["reason"]:
        _field(console, "Before", replay["recorded"]["reason"])
    _field(console, "Calls", words.calls_line(replay))
    if replay["folder"]:
        console.print(Text.assemble(_label("Folder"), safe(replay["folder"])), soft_wrap=True)
    _print_ending(console, replay)
    if replay["stopped"]:
        trial = replay["run"], "--trial", str(replay["trial"])
        print_command(console, "To let the model answer from there:", "replay", *trial, "--live")


def print_explanation(console: Console, found: ExplanationJson, written: Sequence[Path]) -> None:
    print_hanging(console, "", Text(safe(found["sentence"]), "bold"))
    print_hanging(console, "", words.advice(found))
    console.print()
    _field(console, "Failure", found["recorded"]["reason"] or "no reason was recorded")
    if step := found["step"]:
        _field(console, f"Call {step}", found["actions"][step - 1])
        for position, action in enumerate(found["passing"]):
            said = f"{action['count']} × {action['did']}"
            _field(console, "" if position else "Passing", said)
    _field(console, "Spent", words.amount_words(found["spent"], found["currency"]))
    if len(found["rates"]) > 1:
        console.print()
        print_table(console, words.RATE_HEADS, words.rate_rows(found))
    _print_ending(console, found)
    for path in written:
        console.print(f"Wrote {safe(str(path))}", soft_wrap=True)


def _print_ending(console: Console, result: AboutATrial) -> None:
    if difference := result["difference"]:
        console.print()
        print_hanging(console, "", words.difference_heading(difference))
        for name, text in words.difference_sides(difference):
            _field(console, name, text.replace("\n", "\\n"))
        if setting := words.ignore_setting(difference):
            print_hanging(console, "", words.IGNORE_LEAD)
            console.print(Text(f"  {safe(setting)}", "cyan"), soft_wrap=True)
    for warning in result["warnings"]:
        print_warning(console, warning["message"])


def _label(name: str) -> Text:
    return Text(f"  {name} ".ljust(_LABEL_WIDTH), "bold")


def _field(console: Console, name: str, text: str) -> None:
    print_hanging(console, Text.assemble(_label(name)), text)
