"""Where the figures came from, so that a reader can judge them or run them again."""

from __future__ import annotations

from pathlib import PurePath

from failrate.jsondata import Json, as_text
from failrate.records import Source
from failrate.report.html.markup import Html, short
from failrate.report.html.parts import PageData, facts, fold, section

_LONGEST = 1500


def provenance(page: PageData) -> Html:
    source, summary = page.overview.source, page.summary
    manifest = source.manifest
    spec, observed, git = source.spec, manifest.get("observed", {}), manifest.get("git") or {}
    spec_path = manifest.get("spec_path")
    dirty = ", with uncommitted changes" if git.get("dirty") else ""
    rows = {
        "Source": source.path
        if source.format == "failrate"
        else f"{source.path} ({source.format})",
        "Columns": source.read_as,
        "Spec": spec_path and PurePath(str(spec_path)).name,
        "System": spec.get("system") or source.system,
        "Models seen": observed.get("models"),
        "One trial is": summary["trial_unit"],
        "A failure is": summary["failure_definition"],
        "Population": [value for value in summary["population"].values() if value],
        "Measurement": manifest.get("measurement"),
        "Started": started(source),
        "Seed": manifest.get("seed"),
        "Git commit": git.get("commit") and f"{git['commit']}{dirty}",
        "Not controlled": manifest.get("latent"),
    }
    details = {
        "Run id": manifest.get("run_id"),
        "Environment": spec.get("environment"),
        "Checks": spec.get("checks"),
        "Perturbations": spec.get("perturbations"),
        "Controlled": manifest.get("controlled"),
        "Observed": observed,
        "Hashes": manifest.get("hashes"),
        "Versions": manifest.get("versions"),
    }
    more = any(details.values()) and fold("Settings, hashes and versions", _facts(details))
    whose = f"the {page.label.lower()}" if page.label and not page.system_flag else "it"
    return section(f"How {whose} was run", "", _facts(rows), more or None)


def started(source: Source) -> str | None:
    when = source.manifest.get("created_at")
    if not isinstance(when, str):
        return None
    return f"{when[:16].replace('T', ' ')} UTC" if when.endswith(("+00:00", "Z")) else when


def _facts(rows: dict[str, Json]) -> Html:
    return facts((label, short(_words(value), _LONGEST)) for label, value in rows.items())


def _words(value: Json, nested: bool = False) -> str:
    if isinstance(value, dict):
        known = ((key, _words(item, nested=True)) for key, item in value.items())
        words = ", ".join(f"{key}: {item}" for key, item in known if item)
        return f"({words})" if nested and words else words
    if isinstance(value, list):
        return "; ".join(filter(None, map(_words, value)))
    if isinstance(value, float):
        return f"{value:.10g}"
    return "" if value is None else as_text(value)
