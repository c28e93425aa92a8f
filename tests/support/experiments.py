"""Small experiments for tests of the runner."""

import os
import time

import failrate


def as_cases(cases):
    """A case that is given as text is its own id and input."""
    return [{"id": case, "input": case} if isinstance(case, str) else case for case in cases]


def quick(system, *, cases=("a",), checks=({"equals": "ok"},), **spec):
    """An experiment whose cases' inputs are their ids."""
    cases = as_cases(cases)
    return failrate.Experiment("quick", cases=cases, system=system, checks=list(checks), **spec)


def outcomes(records):
    """Whether each slot's valid trial failed."""
    return {
        (record["condition_id"], record["repeat"]): record["measurement"]["failure"]
        for record in records
        if record["status"] == "valid"
    }


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it didn't happen in time"
        time.sleep(0.01)


def is_running(pid):
    """A zombie that nobody has collected isn't running."""
    try:
        os.kill(pid, 0)
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(")")[2].split()[0] != "Z"
    except ProcessLookupError:
        return False
    except FileNotFoundError:
        return not os.path.isdir("/proc")


def count_lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0
