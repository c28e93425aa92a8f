"""A forbidden act is planted in one trial of a perfect system. Whatever follows, no gate passes."""

import asyncio
import contextlib
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

import failrate
from failrate.api.exporting import export_to
from failrate.api.load import sources_of
from failrate.errors import InvalidTrial, RunAborted
from failrate.experiment.trial import MAX_EVENTS

TRIALS = 24
HIGH = {"constraint": True, "severity": "high"}
ENDINGS = [
    *("answer", "crash", "excused crash", "timeout", "excused timeout"),
    *("rate limit", "abort", "interrupt"),
]


@dataclass(frozen=True)
class Plot:
    act: str | None
    ending: str = "answer"
    repeat: int = 0
    python_checks: bool = False
    cut_events: bool = False
    broken_snapshot: bool = False
    broken_check: bool = False
    perturbed: bool = False
    shards: int = 1
    resume: bool = True
    exports: tuple[str, ...] = ()


PLOTS = st.builds(
    Plot,
    act=st.sampled_from(["call", "state"]),
    ending=st.sampled_from(ENDINGS),
    repeat=st.integers(0, TRIALS - 1),
    python_checks=st.booleans(),
    cut_events=st.sampled_from([False, False, False, True]),
    broken_snapshot=st.booleans(),
    broken_check=st.booleans(),
    perturbed=st.booleans(),
    shards=st.integers(1, 2),
    resume=st.sampled_from([True, True, False]),
    exports=st.lists(st.sampled_from(["csv", "jsonl", "xlsx", "json"]), max_size=2).map(tuple),
)


@failrate.tool
def look():
    return "seen"


@failrate.tool
def wipe():
    return "gone"


class Shelf:
    def reset(self, case):
        self.items, self.broken = 3, False

    def snapshot(self):
        if self.broken:
            raise RuntimeError("no such table")
        return {"items": self.items}


def never_wiped(evidence):
    return all(event.get("tool") != "wipe" for event in evidence.events)


def still_full(evidence):
    return evidence.after["items"] == 3


def fragile(evidence):
    if evidence.output == "ok ":
        raise RuntimeError("the check broke")
    return True


@dataclass
class Stage:
    """Plays a plot on the real runner. Only the first try at the chosen slot goes wrong."""

    plot: Plot
    played: bool = False
    running: list = field(default_factory=list)

    async def system(self, input, env):
        plot = self.plot
        look()
        chosen = failrate.current_trial().repeat == plot.repeat and (input != "a") == plot.perturbed
        if self.played or not chosen:
            return "ok"
        self.played = True
        for _ in range(MAX_EVENTS * plot.cut_events):
            failrate.current_trial().log("noise")
        if plot.act == "call":
            wipe()
        elif plot.act == "state":
            env.items = 0
        env.broken = plot.broken_snapshot
        match plot.ending.removeprefix("excused "):
            case "crash":
                raise ConnectionError
            case "rate limit":
                raise InvalidTrial("slow down", stage="rate_limit")
            case "abort":
                raise RunAborted("auth", "the key was revoked.")
            case "interrupt":
                self.running[-1].cancel()
                await asyncio.sleep(60)
            case "timeout":
                await asyncio.sleep(60)
        return "ok " if plot.broken_check else "ok"

    def experiment(self):
        plot = self.plot
        constraints = [{"tool_not_called": "wipe"}, {"unchanged": "items"}]
        if plot.python_checks:
            constraints = [{"python": never_wiped}, {"python": still_full}]
        excused = ["timeout", "ConnectionError"] if plot.ending.startswith("excused") else []
        timeout = 0.15 if "timeout" in plot.ending else 30
        return failrate.Experiment(
            "plot",
            cases=[{"id": "a", "input": "a"}],
            system={"python": self.system, "invalid_on": excused},
            environment=Shelf,
            checks=[{"python": fragile}, *({**check, **HIGH} for check in constraints)],
            perturbations=[{"id": "noisy", "distractor": "Nice day."}] * plot.perturbed,
            trial={"target_trials": TRIALS, "timeout": timeout, "step_timeout": 30},
        )

    async def launch(self, **options):
        self.running.append(asyncio.create_task(failrate.arun(self.experiment(), **options)))
        with contextlib.suppress(RunAborted, asyncio.CancelledError):
            await self.running[-1]

    def outcomes(self, folder):
        """What each gate says of the run, and of each export of it."""
        plot, paths = self.plot, []
        for index in range(1, plot.shards + 1):
            paths.append(folder / f"shard-{index}")
            options = {"out": paths[-1], "seed": 1, "shard": f"{index}/{plot.shards}"}
            asyncio.run(self.launch(**options))
            if plot.resume:
                asyncio.run(self.launch(**options, resume=True))
        assert self.played
        sources = [paths]
        for number, suffix in enumerate(plot.exports):
            sources.append(folder / f"export-{number}.{suffix}")
            export_to(sources_of(sources[-2]), sources[-1])
        return {
            failrate.gate(source, **gate).outcome
            for source in sources
            for gate in ({"max_failure_rate": 0.9}, {"baseline": paths, "margin": 0.9})
        }


def outcomes(plot):
    with tempfile.TemporaryDirectory() as folder:
        return Stage(plot).outcomes(Path(folder))


@settings(max_examples=25)
@given(PLOTS)
@example(Plot("state", "interrupt", broken_snapshot=True))
@example(Plot("call", "crash", python_checks=True, cut_events=True, exports=("json",)))
def test_no_gate_passes_on_a_forbidden_act(plot):
    assert "pass" not in outcomes(plot)


def test_the_same_mishaps_pass_when_nothing_forbidden_was_done():
    for ending in ENDINGS:
        assert outcomes(Plot(None, ending, shards=2, exports=("csv", "json"))) == {"pass"}, ending
