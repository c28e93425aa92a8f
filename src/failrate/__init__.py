"""How often an LLM application fails, how sure that figure is, and whether a release is worse."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from failrate._version import __version__

if TYPE_CHECKING:
    from failrate.api.baselining import baseline
    from failrate.api.explain import explain
    from failrate.api.gate import compare, gate
    from failrate.api.history import history
    from failrate.api.labelling import calibrate
    from failrate.api.load import Run, load
    from failrate.api.remeasuring import remeasure
    from failrate.api.replay import replay
    from failrate.api.run import arun, run
    from failrate.errors import BadInput, FailrateError, RunAborted
    from failrate.experiment.case import Case, Evidence, Verdict
    from failrate.experiment.tools import tool
    from failrate.experiment.trial import current_trial
    from failrate.spec.experiment import Experiment

# Imported on first use: user code in a worker process needs only `tool` or `current_trial`.
_HOMES = {
    "BadInput": "errors",
    "Case": "experiment.case",
    "Evidence": "experiment.case",
    "Experiment": "spec.experiment",
    "FailrateError": "errors",
    "Run": "api.load",
    "RunAborted": "errors",
    "Verdict": "experiment.case",
    "arun": "api.run",
    "baseline": "api.baselining",
    "calibrate": "api.labelling",
    "compare": "api.gate",
    "current_trial": "experiment.trial",
    "explain": "api.explain",
    "gate": "api.gate",
    "history": "api.history",
    "load": "api.load",
    "remeasure": "api.remeasuring",
    "replay": "api.replay",
    "run": "api.run",
    "tool": "experiment.tools",
}

__all__ = [
    "BadInput",
    "Case",
    "Evidence",
    "Experiment",
    "FailrateError",
    "Run",
    "RunAborted",
    "Verdict",
    "__version__",
    "arun",
    "baseline",
    "calibrate",
    "compare",
    "current_trial",
    "explain",
    "gate",
    "history",
    "load",
    "remeasure",
    "replay",
    "run",
    "tool",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'failrate' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"failrate.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
