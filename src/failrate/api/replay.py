"""`replay`: a stored trial again, with its model's replies taken from the recording."""

from __future__ import annotations

import contextlib
import os
import sys

from failrate.analysis.shapes.replay import ReplayJson
from failrate.api.rerunning import Rerun, RunLike, SpecLike, StoredTrial, difference_of
from failrate.api.result import Result
from failrate.experiment.environ import with_variables
from failrate.jsondata import dig
from failrate.net.variables import keys_elsewhere
from failrate.records import FORMAT, Record
from failrate.redaction import redact_json
from failrate.replaying.replayer import Recording
from failrate.report.words.replay import difference_lines, replay_sentence
from failrate.runner.debugging import Debugging

_PLACEHOLDER = "failrate-replay-needs-no-key"
_KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "azure": ("AZURE_OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
}


class Replay(Result[ReplayJson]):
    """What `failrate replay --json` prints. It is true only if the trial ended and passed."""

    def __bool__(self) -> bool:
        return self._data["failure"] is False

    def __repr__(self) -> str:
        data = self._data
        details = difference_lines(data["difference"]) if data["stopped"] else [data["reason"]]
        return f"<Replay: {' '.join([data['sentence'], *filter(None, details)])}>"


def replay(
    run: RunLike, trial: int, *, spec: SpecLike = None, live: bool = False, keep: bool = False
) -> Replay:
    """Run one of a run's trials again on today's code, with no model call and no key.

    It stops at the first request that the recording lacks, unless `live` sends that to the model.
    `spec` takes the place of the spec that the run names, and `keep` leaves the trial's folder.
    As a regression test, write `assert failrate.replay(run, trial=7)`.
    """
    stored = StoredTrial.find(run, trial)
    with contextlib.ExitStack() as stack:
        if not live:
            stack.enter_context(keys_elsewhere(True))
            stack.enter_context(with_variables(_placeholder_keys(stored.recording)))
        # In this process a debugger works, but a trial that ended its process would end ours.
        fatal = dig(stored.record.execution, "error", "kind") in ("signal", "exit")
        rerun = Rerun(stored, stored.design(spec), 1, fatal and stored.was_isolated)
        return Replay(rerun.conduct(lambda: _replay(rerun, live, keep)))


async def _replay(rerun: Rerun, live: bool, keep: bool) -> ReplayJson:
    terminal = sys.stdout  # Once trials can run, it leads to the trial that prints.
    async with rerun.opened(offline=not live) as services:
        debugging = services.debugging = Debugging(terminal, services.scratch, keep)
        is_a_command = rerun.design.system.kind == "command"
        with with_variables(debugging.variables() if is_a_command else {}):
            record, replayer = await rerun.trial(live=live)
    stored, difference, stopped = rerun.stored, difference_of(replayer), replayer.stopped
    result: ReplayJson = {
        "format": FORMAT,
        "sentence": "",
        "run": stored.source.path,
        "trial": stored.number,
        "case": record.condition_id,
        "failure": None if stopped else record.failed,
        "reason": None if stopped else record.reason,
        "reproduced": not stopped and _ending(record) == _ending(stored.record),
        "recorded": stored.verdict,
        "replayed": replayer.replayed,
        "live": replayer.live,
        "unused": len(replayer.unused),
        "diverged_at": difference and difference["call"],
        "stopped": stopped,
        "difference": difference,
        "folder": debugging.kept,
        "record": dict(record),
        "warnings": [notice.to_dict() for notice in rerun.notices],
    }
    result["sentence"] = replay_sentence(result)
    masked: ReplayJson = redact_json(result)
    return masked


def _ending(record: Record) -> object:
    """How a trial ended, without the reasons, which may quote an id or a folder."""
    failed = {check["name"] for check in record.checks if not check["passed"]}
    return record.failed, record.stage, dig(record.execution, "error", "kind"), failed


def _placeholder_keys(recording: Recording) -> dict[str, str]:
    """A key for each provider that was called, where none is set: an SDK won't start without."""
    providers = {
        provider
        for call in recording.calls
        for provider in _KEY_VARIABLES
        if provider in call.upstream.lower()
        or (provider == "azure" and "api-version=" in call.path)
    }
    names = (name for provider in providers for name in _KEY_VARIABLES[provider])
    return {name: _PLACEHOLDER for name in names if not os.environ.get(name)}
