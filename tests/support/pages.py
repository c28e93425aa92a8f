"""Pages made from spelled-out trials, and what a parser finds in them."""

import json
from html.parser import HTMLParser

from failrate.api.summarising import summary_of
from failrate.records import Record, outcome_record
from failrate.report.html.pages import run_page
from support.outcomes import source_from

MARKUP = (
    "</script><!--<script>window.ran = 1</script><img src=missing.png onerror='window.ran = 1'>"
    '"><b id="planted">&amp;'
)


def page_of(trials, decision=None, **fields):
    """`trials` is a list of records, or each case's letters."""
    source = source_from(trials, **fields)
    return run_page([source], summary_of([source]), decision)


def refund(case, failed, number):
    """A trial of an agent that, when it fails, refunds ten times too much."""
    amount = 400 if failed else 40
    events = [
        {"type": "message", "role": "assistant", "content": "Let me look that up."},
        {"type": "tool_call", "tool": "find", "arguments": {"order": 7}, "result": {"total": 40}},
        {"type": "tool_call", "tool": "refund", "arguments": {"amount": amount}, "result": "done"},
    ]
    evidence = {
        "input": f"Please refund {case}",
        "output": f"Refunded {amount}.",
        "events": events,
        "before": {"balance": 1000, "owner": "shop"},
        "after": {"balance": 1000 - amount, "owner": "shop"},
    }
    reason = "it refunded too much" if failed else None
    checks = [{"name": "right amount", "passed": not failed, "reason": reason}]
    record = outcome_record(case, failed, checks=checks, evidence=evidence, duration_s=number / 10)
    return Record(record, trial_id=number)


def refunds(outcomes):
    """Trials are numbered from 1, case by case."""
    letters = [(case, letter) for case, each in outcomes.items() for letter in each]
    return [
        outcome_record(case, None, stage="reset", reason="the shop was down")
        if letter == "I"
        else refund(case, letter == "F", number)
        for number, (case, letter) in enumerate(letters, 1)
    ]


class Parsed(HTMLParser):
    """`text` is what reads without scripts; `trials` and `grids` are the embedded data."""

    def __init__(self, page):
        super().__init__()
        self.elements, self.words, self.trials, self.grids, self.code = [], [], {}, [], {}
        self._open = None
        self.feed(page)
        self.text = " ".join("".join(self.words).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        self._open = dict(attrs).get("type", tag) if tag in ("script", "style") else None
        self.words.append(" ")

    def handle_endtag(self, tag):
        self._open = None

    def handle_data(self, data):
        if self._open == "text/plain":
            lines = (line.partition(" ") for line in data.split("\n") if line)
            self.trials = {anchor: json.loads(trial) for anchor, _, trial in lines}
        elif self._open == "application/json":
            self.grids.append(json.loads(data))
        elif self._open:
            self.code[self._open] = data
        else:
            self.words.append(data)

    def all(self, tag, name):
        return [found[name] for each, found in self.elements if each == tag and name in found]
