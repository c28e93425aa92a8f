"""Start and stop the recorder for a launch."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from failrate.api.options import RunOptions
from failrate.errors import BadInput
from failrate.experiment.parts import Design
from failrate.runner.services import Services

if TYPE_CHECKING:
    from failrate.capture.recorder import Recorder

_PATIENCE = range(5, 21)
"""Trials with nothing captured before the run stops: one of each condition, within these bounds."""


def make_recorder(design: Design, options: RunOptions) -> Recorder | None:
    """The recorder, which holds its port from now on. None if the design has no capture."""
    if design.capture is None:
        return None
    if options.dask is not None:
        raise BadInput(
            "capture doesn't work with --dask, since the recorder listens only on this machine.",
            "Split the run with --shard instead.",
        )
    from failrate.capture.recorder import Recorder

    return Recorder(design.capture, design.system.kind)


@contextlib.contextmanager
def capturing(
    recorder: Recorder, design: Design, services: Services, remaining: int, has_captured: bool
) -> Iterator[None]:
    """Serve the `remaining` trials. `has_captured` is whether an earlier launch saw a model."""
    patience = min(max(len(design.conditions), _PATIENCE[0]), _PATIENCE[-1], remaining)
    services.recorder = recorder
    recorder.report_late_calls(services.late_calls)
    try:
        with recorder.serving(0 if has_captured else patience):
            yield
    finally:
        note_capture(services, design)


def note_capture(services: Services, design: Design) -> None:
    """Add the warnings on what the recorder saw, and on what it can't see."""
    for notice in services.recorder.notices() if services.recorder else ():
        services.notify(notice.code, notice.message)
    if any("events" in check.reads for item in design.conditions for check in item.checks):
        services.notify(
            "capture_scope",
            "Capture sees only the tool calls that the model asks for. Those that "
            "your code makes by itself aren't seen, unless it logs them.",
        )
