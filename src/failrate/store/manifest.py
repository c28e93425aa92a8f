"""Build the manifest of a new run. Its type is in `failrate.manifest`."""

from __future__ import annotations

import os
import platform
import subprocess
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from failrate._version import __version__
from failrate.experiment.parts import Design
from failrate.jsondata import Json, JsonObject, as_text, dig, digest, mapping, to_json
from failrate.manifest import Controlled, GitState, Manifest, Observed, StoredCondition
from failrate.records import FORMAT, OWN_LIMITS, Planned, Record
from failrate.redaction import redact_json

_MOST_DISTINCT = 20
_WHAT_A_CASE_IS = ("input", "turns", "user", "expected", "metadata", "rewordings")
_BATTERY_CHECK = "failrate.probes.scoring:check_reply"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def filled_labels(spec: JsonObject, labels: Mapping[str, Json]) -> JsonObject:
    """The labels that took their values from environment variables, which the spec doesn't hold."""
    written = mapping(spec.get("system"))
    return {
        key: value
        for key, value in labels.items()
        if "${" in as_text(written.get(key)) and value != written[key]
    }


def build_manifest(
    design: Design, seed: int, planned: Sequence[Planned], shard: tuple[int, int] | None = None
) -> Manifest:
    spec = design.spec
    identity = identity_of(spec)
    settings = design.system.controlled()
    # The spec may name the model only by an environment variable.
    identity["system"] = [identity["system"], to_json(settings.get("model"))]
    if filled := filled_labels(spec, design.labels):
        identity["system"].append(filled)
    if watched := design.code.get("watch"):
        identity["system"].append(dict(watched))
    if spec.get("conversation"):
        identity["system"].append("conversation")
    hashes = {
        section: digest([content, design.code.get(section, {})])
        for section, content in identity.items()
    }
    environment = design.environment
    controlled: Controlled = {
        "system": {"kind": design.system.kind, **settings},
        "labels": dict(design.labels),
        "environment": environment.kind if environment else None,
        "cases": len(identity["cases"]),
        "perturbations": [item.get("id") for item in spec.get("perturbations", [])],
        "timeout_s": design.timeout,
        "seed": seed,
    }
    latent = design.system.latent()
    if design.capture is not None:
        latent = [*latent, "calls that the application's code makes without the model aren't seen"]
    if environment is None:
        latent = [*latent, "state that outlives a trial: no environment resets or verifies any"]
    home = Path(design.spec_path).parent if design.spec_path else Path.cwd()
    manifest: Manifest = {
        **plain_manifest(design.experiment_id, seed, design.system_base or home),
        "shard": {"index": shard[0], "count": shard[1]} if shard else None,
        "controlled": redact_json(to_json(controlled)),
        "latent": latent,
        "hashes": {
            "system": hashes["system"],
            "environment": hashes["environment"],
            "checks": hashes["checks"],
            "cases": hashes["cases"],
            "perturbations": hashes["perturbations"],
            "code": {name: dict(files) for name, files in design.code.items()},
        },
        "spec_path": to_json(design.spec_path),
        "spec": spec,
        "conditions": [stored_condition(plan) for plan in planned],
    }
    if design.user is not None:
        manifest["hashes"]["user"] = hashes["user"]
    return with_battery_version(manifest)


def with_battery_version(manifest: Manifest) -> Manifest:
    """For a probe, identify the checks by the battery's version and not by their source files.

    Those files are failrate's own, and change with releases that score every reply the same. It
    applies on reading too, since older probe folders hold the files' hashes.
    """
    spec = manifest.get("spec")
    version, checks = dig(spec, "metadata", "battery_version"), dig(spec, "checks")
    if version is None or dig(checks, 0, "python") != _BATTERY_CHECK or len(checks) > 1:
        return manifest
    hashes, battery = manifest.get("hashes", {}), {"the battery's version": str(version)}
    code = {**mapping(hashes.get("code")), "checks": battery}
    return {**manifest, "hashes": {**hashes, "checks": digest([checks, battery]), "code": code}}


def plain_manifest(experiment_id: str, seed: int, home: Path) -> Manifest:
    """The keys that every run has, a pytest run too. `home` is where its code lives."""
    return {
        "format": FORMAT,
        "experiment_id": experiment_id,
        "run_id": os.urandom(8).hex(),
        "created_at": now(),
        "seed": seed,
        "shard": None,
        "controlled": {"seed": seed},
        "observed": Observations().to_dict(),
        "latent": ["whatever the code under test calls and doesn't report"],
        "launches": [],
        "versions": {
            "failrate": __version__,
            "python": platform.python_version(),
            "platform": f"{platform.system()} {platform.machine()}",
        },
        "git": _git_state(home),
    }


def identity_of(spec: JsonObject) -> JsonObject:
    """The sections of a spec that decide what a trial is, less what only the analysis reads."""
    cases = spec.get("cases", [])
    return {
        "system": spec.get("system"),
        "user": spec.get("user"),
        "environment": spec.get("environment"),
        "checks": {
            "all": spec.get("checks", []),
            "cases": {case["id"]: case["checks"] for case in cases if "checks" in case},
        },
        "cases": {
            case["id"]: {key: case[key] for key in _WHAT_A_CASE_IS if key in case} for case in cases
        },
        "perturbations": [
            {key: value for key, value in item.items() if key not in OWN_LIMITS}
            for item in spec.get("perturbations", [])
        ],
    }


def stored_condition(plan: Planned) -> StoredCondition:
    entry: StoredCondition = {"id": plan.id, "case_id": plan.case_id, "trials": plan.trials}
    if plan.perturbation is not None:
        entry["perturbation"] = plan.perturbation
    if plan.earlier:
        entry["earlier"] = list(plan.earlier)
    return entry


def _git_state(folder: Path) -> GitState | None:
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"]
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        )
    except (OSError, subprocess.SubprocessError):
        return None
    lines = done.stdout.decode(errors="replace").splitlines()
    commits = [line.split()[-1] for line in lines if line.startswith("# branch.oid")]
    if not commits or commits[0] == "(initial)":
        return None
    return {"commit": commits[0], "dirty": any(not line.startswith("#") for line in lines)}


class Observations:
    """Collects the manifest's `observed` block from the records."""

    def __init__(self) -> None:
        self.distinct: dict[str, list[Json]] = {"model": [], "fingerprint": []}
        self.request_ids: list[Json] = [None, None]
        self.usage: dict[str, float] = {}
        self.started_at: str | None = None
        self.ended_at: str | None = None
        self.system_seconds = 0.0

    def add(self, record: Record) -> None:
        execution = record.execution
        self.started_at = self.started_at or execution.get("started_at")
        self.system_seconds += execution.get("duration_s") or 0
        if usage := execution.get("usage"):
            for name, amount in usage.items():
                self.usage[name] = self.usage.get(name, 0) + amount
        if observed := execution.get("observed"):
            for name, seen in self.distinct.items():
                value = observed.get(name)
                if value is not None and value not in seen and len(seen) < _MOST_DISTINCT:
                    seen.append(value)
            if request_id := observed.get("request_id"):
                self.request_ids = [self.request_ids[0] or request_id, request_id]

    def to_dict(self) -> Observed:
        return {
            "models": self.distinct["model"],
            "fingerprints": self.distinct["fingerprint"],
            "request_ids": dict(zip(("first", "last"), self.request_ids, strict=True)),
            "usage": self.usage,
            "system_seconds": round(self.system_seconds, 3) if self.started_at else None,
            "started_at": self.started_at,
            "ended_at": self.ended_at,
        }
