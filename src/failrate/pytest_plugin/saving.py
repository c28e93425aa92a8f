"""Save the marked tests' trials as a run folder, with a case for each test."""

from __future__ import annotations

import tempfile
from base64 import b64decode
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from failrate.analysis.summary import summarise
from failrate.api.launch import write_reports
from failrate.errors import BadInput
from failrate.jsondata import load_json
from failrate.manifest import LaunchEntry
from failrate.programs.scratch import remove_tree
from failrate.records import Notice, Planned, Record
from failrate.store.folder import RunFolder, open_run
from failrate.store.manifest import Observations, now, plain_manifest, stored_condition

if TYPE_CHECKING:
    from failrate.pytest_plugin.gating import BaselineGate


class Saver:
    """Lives in the main process only, so that a folder has one writer under xdist too.

    Without `out`, the folder is a temporary one, for the gate.
    """

    def __init__(
        self,
        config: pytest.Config,
        out: str | None,
        seed: int,
        warnings: dict[str, str],
        gate: BaselineGate | None,
    ) -> None:
        self.warnings, self.gate = warnings, gate
        self.experiment_id = config.rootpath.name or "pytest"
        self.manifest = plain_manifest(self.experiment_id, seed, config.rootpath)
        self.manifest["spec"] = {"experiment_id": self.experiment_id, "cases": []}
        self.launch: LaunchEntry = {
            "started_at": now(),
            "ended_at": None,
            "ended": None,
            "reason": None,
        }
        self.manifest["launches"].append(self.launch)
        self.observations = Observations()
        self.trials: dict[str, int] = {}
        self.trial_id = 0
        self.out = out
        self.lost: str | None = None
        """Why some tests' trials may be missing, though pytest ran to its end."""
        path = Path(out or tempfile.mkdtemp(prefix="failrate-"))
        try:
            self.folder = RunFolder.create(config.invocation_params.dir / path, self.manifest)
        except BadInput as error:
            remedy = "Give --failrate-out a new folder."
            raise pytest.UsageError(f"{error.file}: {error.cause} {remedy}") from None

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        if error:
            self.lost = self.lost or "a pytest worker died"

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.lost = f"pytest couldn't collect {report.nodeid}"

    def pytest_keyboard_interrupt(self) -> None:
        """Called for `pytest.exit` too, which may ask for the exit code 0."""
        self.lost = "pytest was stopped"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when not in ("setup", "call", "teardown"):
            self.lost = f"{report.nodeid} killed its process"
        elif vars(report).get("failrate_never_ran"):
            self.lost = f"the marker of {report.nodeid} is wrong"
        records = load_json(vars(report).pop("failrate_records", "[]"))
        for data, packed in zip(records, vars(report).pop("failrate_recordings", ()), strict=True):
            self.trial_id += 1
            record = Record(data, experiment_id=self.experiment_id, trial_id=self.trial_id)
            record["repeat"] = repeat = self.trials.get(record.case_id, 0)
            self.trials[record.case_id] = repeat + 1
            if packed:
                place = self.folder.recordings.append_packed(b64decode(packed))
                record.execution["recording"] = place
            self.folder.append(record)
            self.observations.add(record)

    @pytest.hookimpl(tryfirst=True)  # So that a JUnit file has the gate's outcome.
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        finished = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        complete = finished and not (session.shouldfail or session.shouldstop or self.lost)
        self.observations.ended_at = now()
        self.launch.update({"ended_at": now(), "ended": "complete" if complete else "interrupted"})
        self.launch["reason"] = self.lost
        if self.warnings:
            self.launch["warnings"] = [Notice(*item).to_dict() for item in self.warnings.items()]
        names = sorted(self.trials)
        self.manifest["spec"]["cases"] = [{"id": name} for name in names]
        self.manifest["conditions"] = [
            stored_condition(Planned(name, name, self.trials[name])) for name in names
        ]
        self.manifest["observed"] = self.observations.to_dict()
        self.folder.save_manifest(self.manifest)
        source = open_run(self.folder.path)
        if self.out:
            write_reports(source, summarise(source))
        if self.gate:
            if not complete:
                source = replace(source, incomplete=self.lost or "pytest didn't run to its end")
            self.gate.judge(session, source)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self.out:
            return
        terminalreporter.line(f"failrate saved {self.trial_id:,} trials in {self.out}")
        if self.lost:
            terminalreporter.line(f"That run is incomplete, and passes no gate: {self.lost}.")

    def pytest_unconfigure(self) -> None:
        self.folder.close()
        if not self.out:
            remove_tree(str(self.folder.path))
