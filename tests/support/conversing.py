"""Small conversations, for tests of the turn loop and of simulated users."""

import itertools
import json
import urllib.request

import failrate
from support.experiments import quick

_NUMBERS = itertools.count()


def echo(message):
    return f"heard {message}"


def says(*messages):
    """A Python user that follows the opening message with these, and then ends."""
    return {"python": lambda case, turns: [*messages, None][len(turns) - 1]}


def played_by(mock, **keys):
    return {"model": {"base_url": mock.url, "model": "player"}, **keys}


def ask_a_model(url, text):
    body = {"model": "m", "messages": [{"role": "user", "content": text}]}
    request = urllib.request.Request(f"{url}/chat/completions", json.dumps(body).encode())
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


def talk(project, system=echo, *, options=None, out=None, **spec):
    """Run one trial of each case, and give the summary and the records in the cases' order."""
    spec = {"checks": [{"contains": "heard"}], "trials": 1, **spec}
    out = out or f"run-{next(_NUMBERS)}"
    run = failrate.run(quick(system, **spec), out=out, **(options or {}))
    return run.summary(), sorted(project.records(out), key=lambda each: each["case_id"])


def said(record):
    return [turn["input"] for turn in record["evidence"].get("turns", ())]


def replies(record):
    return [turn["output"] for turn in record["evidence"].get("turns", ())]
