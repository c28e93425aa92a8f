"""Sources made from outcomes that are spelled out: P passes, F fails, and I is invalid."""

import io
import itertools

from failrate.records import Source, outcome_record
from failrate.report.terminal.console import make_console

_FAILED = {"P": False, "F": True, "I": None}

SUITE_A = {
    **{f"steady-{number}": "P" * 10 for number in range(41)},
    "nine": "PPPPFPPPPP",
    "six": "PFPPFPFPFP",
    "three": "FPFFPFFFPF",
    **{f"broken-{number}": "F" * 10 for number in range(6)},
}


def in_rounds(outcomes):
    """Every case's first trial, then every case's second, and so on."""
    rounds = itertools.zip_longest(*outcomes.values())
    return [
        outcome_record(case, _FAILED[letter], repeat=repeat)
        for repeat, letters in enumerate(rounds)
        for case, letter in zip(outcomes, letters, strict=True)
        if letter
    ]


def source_from(trials, **fields):
    """`trials` is a list of records, or each case's letters."""
    records = in_rounds(trials) if isinstance(trials, dict) else trials
    names = {"path": "out", "format": "failrate", "experiment_id": "trial-run"}
    return Source(read=lambda: iter(records), **{**names, **fields})


def screen(render, width=80):
    """What `render(console)` prints."""
    file = io.StringIO()
    console = make_console(file)
    console.width = width
    render(console)
    return file.getvalue()


def warnings(result):
    """Each warning's message, by its code."""
    return {warning["code"]: warning["message"] for warning in result["warnings"]}


def warning_codes(result):
    return set(warnings(result))
