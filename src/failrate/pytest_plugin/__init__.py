"""`@pytest.mark.failrate`: one test item that runs as many trials.

Pytest imports this for every suite, so the rest is imported only when a marked test runs.
"""

from __future__ import annotations

import contextlib
import inspect
import os
from collections.abc import Generator
from typing import Any

import pytest

SEED = pytest.StashKey[int]()
CAPTURING = pytest.StashKey[Any]()
"""The `Capturing` of a test whose marker has `capture`, or None."""
ERRORS = pytest.StashKey[dict[str, BaseException]]()
"""What each phase of the trial under way raised, before xfail can turn it into a skip."""
WARNINGS = pytest.StashKey[dict[str, str]]()
"""The first warning of each code that the trials gave, such as that of a late tool call."""

_RUN_NO_TEST = ("setuponly", "setupplan", "showfixtures", "show_fixtures_per_test", "markers")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("failrate")
    group.addoption("--failrate-out", metavar="DIR", help="Save the trials as a run folder.")
    group.addoption("--failrate-seed", metavar="N", type=int, help="Seed the trials' seeds.")
    group.addoption(
        "--failrate-trials", metavar="N", type=int, help="Run each marked test this many times."
    )
    group.addoption(
        "--failrate-baseline",
        metavar="F",
        help="Gate all marked tests against this baseline, in place of their own outcomes.",
    )
    group.addoption(
        "--failrate-margin",
        metavar="RATE",
        help="The drop from the baseline that a pass must rule out; 10%% by default.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "failrate(trials, max_failure_rate, detect, miss, allow_inconclusive, capture): run the "
        "test many times, with its function-scoped fixtures set up again for each trial.",
    )
    worker = getattr(config, "workerinput", None)
    seed = worker["failrate_seed"] if worker else config.getoption("failrate_seed")
    config.stash[SEED] = int.from_bytes(os.urandom(4)) >> 1 if seed is None else seed
    config.stash[WARNINGS] = {}
    out, baseline = config.getoption("failrate_out"), config.getoption("failrate_baseline")
    if baseline == "":
        raise pytest.UsageError("--failrate-baseline is empty. Give it a baseline file.")
    if config.getoption("failrate_margin") is not None and not baseline:
        raise pytest.UsageError("--failrate-margin needs --failrate-baseline.")
    if (trials := config.getoption("failrate_trials")) is not None and trials < 1:
        raise pytest.UsageError("--failrate-trials must be 1 or more.")
    if worker or config.getoption("collectonly") or config.getoption("help", False):
        return
    gate = None
    if baseline and not any(config.getoption(name, False) for name in _RUN_NO_TEST):
        from failrate.pytest_plugin.gating import BaselineGate

        config.pluginmanager.register(gate := BaselineGate(config, baseline))
    if out or gate:
        from failrate.pytest_plugin.saving import Saver

        saver = Saver(config, out, config.stash[SEED], config.stash[WARNINGS], gate)
        config.pluginmanager.register(saver)


def pytest_sessionfinish(session: pytest.Session) -> None:
    if (output := getattr(session.config, "workeroutput", None)) is not None:
        output["failrate_warnings"] = session.config.stash[WARNINGS]


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    given = getattr(node, "workeroutput", {}).get("failrate_warnings", {})
    node.config.stash[WARNINGS].update(given)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["failrate_seed"] = node.config.stash[SEED]


def _marker(item: pytest.Item) -> pytest.Mark | None:
    only_set_up = item.config.getoption("setuponly", False)
    return None if only_set_up else item.get_closest_marker("failrate")


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_timeout_set_timer(item: pytest.Item, settings: Any) -> bool | None:
    if _marker(item) is None:
        return None
    from failrate.pytest_plugin.timers import hold_back

    return hold_back(item, settings) or None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    if (marker := _marker(item)) is None:
        return None
    from failrate.pytest_plugin.protocol import run_trials
    from failrate.pytest_plugin.trial import run_trial

    seed = item.config.stash[SEED]

    def run_one(repeat: int, capturing: Any) -> Any:
        item.stash[CAPTURING] = capturing
        return run_trial(item, repeat, seed, ERRORS, capturing, item.config.stash[WARNINGS])

    run_trials(item, nextitem, marker, run_one)
    return True


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Tie the threads that a marked test starts to its trial. Fixtures' threads may be shared."""
    if ERRORS not in item.stash:
        yield
        return
    from failrate.experiment.trial import active_trial
    from failrate.runner.leftovers import following_threads

    capturing = item.stash.get(CAPTURING, None)
    captured = capturing.around(active_trial()) if capturing else contextlib.nullcontext()
    with captured, following_threads(active_trial):
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, None, None]:
    yield
    if call.excinfo is not None and ERRORS in item.stash:
        item.stash[ERRORS][call.when] = call.excinfo.value


def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    """Run a marked coroutine that no async plugin has taken."""
    if ERRORS not in pyfuncitem.stash or not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    import asyncio

    arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
    asyncio.run(pyfuncitem.obj(**arguments))
    return True


def pytest_terminal_summary(terminalreporter: Any) -> None:
    lines = sorted(
        (report.nodeid, report.failrate_counts)
        for reports in terminalreporter.stats.values()
        for report in reports
        if hasattr(report, "failrate_counts")
    )
    if lines:
        seed = terminalreporter.config.stash[SEED]
        terminalreporter.section(f"failrate (--failrate-seed {seed})")
        for name, counts in lines:
            terminalreporter.line(f"{name}: {counts}")
        if not terminalreporter.config.getoption("failrate_baseline"):  # Its gate gives them.
            for message in terminalreporter.config.stash[WARNINGS].values():
                terminalreporter.line(f"Warning: {message}")
