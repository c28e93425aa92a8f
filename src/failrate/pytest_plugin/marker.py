"""What a `failrate` marker asks for."""

from __future__ import annotations

from pathlib import Path

import pytest

from failrate.blocks import Model, Where
from failrate.errors import BadInput
from failrate.experiment.defaults import DEFAULT_TRIALS
from failrate.kinds import Rate
from failrate.spec.model import MAX_TRIALS, CaptureSpec, Trials
from failrate.stats.planning import trials_to_detect, trials_to_prove

_DEFAULT_MISS = 0.05


class Marker(Model):
    trials: Trials | None = None
    max_failure_rate: Rate = 0
    detect: Rate | None = None
    miss: Rate | None = None
    allow_inconclusive: bool = False
    capture: CaptureSpec | bool = False


def read_marker(mark: pytest.Mark, trials: int | None = None) -> tuple[Marker, int]:
    """The marker's settings, and the number of trials that they come to, unless that is given."""
    if len(mark.args) > 1:
        raise BadInput("the failrate marker takes keywords.", "Write it as failrate(trials=14).")
    given = {**dict(zip(["trials"], mark.args, strict=False)), **mark.kwargs}
    marker = Where(Path.cwd(), keys=("failrate",)).parse(Marker, given)
    own = _trials(marker)
    trials = trials or own
    if trials > MAX_TRIALS:
        raise BadInput(f"that takes {trials:,} trials.", f"The limit is {MAX_TRIALS:,}.")
    return marker, trials


def _trials(marker: Marker) -> int:
    limit = marker.max_failure_rate
    if marker.detect is None:
        if marker.miss is not None:
            raise BadInput("`miss` needs `detect`.", "Add the fault rate to detect, as detect=0.4.")
        return marker.trials or max(DEFAULT_TRIALS, trials_to_prove(limit) if limit else 0)
    if marker.trials or limit:
        raise BadInput(
            "`detect` works out the trials of a test that fails on any failure.",
            "Drop `trials` and `max_failure_rate`, or drop `detect`.",
        )
    try:
        return trials_to_detect(
            marker.detect, _DEFAULT_MISS if marker.miss is None else marker.miss
        )
    except ValueError as error:
        raise BadInput(f"{error}.", "Write it as detect=0.4, miss=0.001.") from None
