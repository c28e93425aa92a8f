"""`run --reuse`: each slot gets the seed and the recording of the same slot of the baseline."""

from __future__ import annotations

from pathlib import Path

from failrate.api.options import RunOptions
from failrate.errors import BadInput
from failrate.experiment.parts import Design
from failrate.manifest import Manifest, Reuse
from failrate.records import Record, Source
from failrate.replaying.replayer import Recording, Replayer
from failrate.runner.slots import Slot

_NEEDED = ("recording", "error")
_RECORD_ONE = (
    "Give --baseline the run folder of a `chat` system, or of a run with `capture: true`, made "
    "without `record: false`. `failrate baseline --run DIR` keeps one."
)


class ReusedBaseline:
    """The baseline's recordings, by slot. Making one refuses a baseline that can't be reused.

    `stored` is the manifest of the run that is being resumed, or empty for a new run.
    """

    def __init__(
        self, baseline: Source | None, design: Design, options: RunOptions, stored: Manifest
    ) -> None:
        if baseline is None:
            raise BadInput("--reuse needs a baseline to reuse.", "Add --baseline RUN.")
        self._ignore = design.replay_ignore
        self._slots: dict[tuple[str, int | None], tuple[Path, Record]] = {}
        for run in baseline.leaves:
            for record in run.read() if run.format == "failrate" else ():
                if record.valid and record.execution.get("recording"):
                    kept = Record(execution_metadata={k: record.execution.get(k) for k in _NEEDED})
                    folder = Path(run.path).absolute()
                    self._slots[record.condition_id, record.repeat] = folder, kept
        if not self._slots:
            raise BadInput("it holds no recordings to reuse.", _RECORD_ONE, file=baseline.path)
        seed = baseline.manifest.get("seed")
        if seed is None or (baseline.parts and not baseline.parts[0].manifest.get("shard")):
            raise BadInput("--reuse needs one run as its baseline.", "Give only one --baseline.")
        self.seed = seed
        self.stored: Reuse = {
            "runs": sorted(str(r.manifest.get("run_id")) for r in baseline.leaves)
        }
        if baseline.spec.get("capture") and not design.spec.get("capture"):
            cause = "the baseline's calls were captured, and this run's wouldn't be."
            raise BadInput(cause, "Add --capture.")
        if options.dask is not None:
            raise BadInput("--reuse can't run on a cluster.", "Drop --dask. Shards can reuse.")
        if options.seed not in (None, seed):
            raise BadInput(f"--reuse takes the baseline's seed, which is {seed}.", "Drop --seed.")
        if stored and stored.get("reuse") != self.stored:
            cause = "this run didn't start by reusing this baseline, so it can't go on that way."
            raise BadInput(cause, "Start a new run, with another --out.")

    def replayer_for(self, slot: Slot) -> Replayer:
        """A slot that the baseline lacks gets an empty recording, and so runs live."""
        found = self._slots.get((slot.condition.id, slot.repeat))
        return Replayer(Recording.of(*found) if found else Recording(), self._ignore, live=True)
