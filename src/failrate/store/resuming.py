"""Decide whether a stored run may be continued by the experiment as it is now."""

from __future__ import annotations

from failrate.errors import BadInput
from failrate.jsondata import Json, JsonObject, as_text, dig, mapping
from failrate.manifest import Manifest
from failrate.records import Notice
from failrate.redaction import masks, redact_json
from failrate.store.manifest import filled_labels, identity_of
from failrate.text import clip, listing

_MUST_MATCH = ("system", "cases", "checks", "perturbations", "user")
_ABSENT = object()


def continue_manifest(
    stored: Manifest, current: Manifest, has_results: bool
) -> tuple[Manifest, list[Notice]]:
    """The manifest of the continued run.

    A changed environment is allowed, with a warning, since mending a broken reset is the usual
    reason to resume. So are a changed system and changed code, until a trial has given a result.
    """
    if not has_results:
        stored = _with_system_of(current, stored)
    changes = [change for section in _MUST_MATCH for change in _changes(stored, current, section)]
    changes += _watched_changes(stored, current)
    changes += _differences("", _settings(stored), _settings(current))
    # A run whose labels were stored with `${NAME}` unfilled has no values to compare.
    before, after = (each.get("controlled", {}).get("labels", {}) for each in (stored, current))
    for key, value in filled_labels(stored.get("spec", {}), before).items():
        changes += _differences(f"system.{key}", value, after.get(key))
    if changes:
        more = f"\n  and {len(changes) - 8} more" if len(changes) > 8 else ""
        raise BadInput(
            "this run can't be resumed, because the experiment has changed:\n  "
            + "\n  ".join(changes[:8])
            + more,
            "Its trials wouldn't be repeats of the stored ones. Undo the change, or start a new "
            "run. To apply new checks to the stored trials, use `failrate remeasure`.",
        )
    notices = []
    if changed := _changes(stored, current, "environment"):
        message = f"The environment changed before a resume: {'; '.join(changed[:3])}."
        notices.append(Notice("environment_changed", message))
    was, now = (dig(each, "controlled", "system", "max_tokens") for each in (stored, current))
    if was != now:  # The spec is the same, so it is the default that has changed.
        message = f"The default max_tokens was {was} before a resume, and {now} after it."
        notices.append(Notice("system_changed", f"{message} Long replies may have been cut."))
    continued: Manifest = {
        **stored,
        "controlled": redact_json(stored.get("controlled", {})),
        "spec": current["spec"],
        "spec_path": current["spec_path"],
        "conditions": current["conditions"],
        "hashes": current["hashes"],
    }
    return continued, notices


def _with_system_of(current: Manifest, stored: Manifest) -> Manifest:
    hashes = stored.get("hashes", {})
    chosen = {
        key: current["spec"].get(key) for key in ("system", "capture", "user", "conversation")
    }
    return {
        **stored,
        "controlled": current["controlled"],
        "latent": current["latent"],
        "spec": {**stored.get("spec", {}), **chosen},
        "hashes": {**hashes, "code": {}},
    }


def _settings(manifest: Manifest) -> JsonObject:
    shard = manifest.get("shard")
    controlled, capture = manifest.get("controlled", {}), manifest.get("spec", {}).get("capture")
    return {
        "experiment_id": manifest.get("experiment_id"),
        "seed": manifest.get("seed"),
        "shard": shard and f"{shard['index']}/{shard['count']}",
        "trial.timeout": controlled.get("timeout_s"),
        "conversation": bool(manifest.get("spec", {}).get("conversation")),
        "capture": bool(capture),
        "capture.upstreams": mapping(capture).get("upstreams", {}),
        "the system's model": controlled.get("system", {}).get("model"),
    }


def _changes(stored: Manifest, current: Manifest, section: str) -> list[str]:
    old, new = (identity_of(manifest.get("spec", {}))[section] for manifest in (stored, current))
    changes = []
    if section == "checks":
        changes += _differences("checks", old["all"], new["all"])
        changes += _differences("checks of case", old["cases"], new["cases"])
    else:
        changes += _differences(section, old, new)
    before, after = (
        manifest.get("hashes", {}).get("code", {}).get(section, {})
        for manifest in (stored, current)
    )
    if files := [name for name in before if after.get(name, before[name]) != before[name]]:
        changes.append(f"{section}: {listing(files)} changed")
    return changes


def _watched_changes(stored: Manifest, current: Manifest) -> list[str]:
    """A new file counts only under the same patterns, so that `watch` can be extended."""
    old, new = (dig(manifest, "hashes", "code", "watch") or {} for manifest in (stored, current))
    same_patterns = dig(stored, "spec", "watch") == dig(current, "spec", "watch")
    changes = [
        f"watch: {name} {'changed' if name in new else 'was removed'}"
        for name in old
        if new.get(name) != old[name]
    ]
    if old and same_patterns:
        changes += [f"watch: {name} was added" for name in new if name not in old]
    return changes


def _differences(name: str, old: Json, new: Json) -> list[str]:
    # An earlier release may have stored a key that is masked today.
    if old == new or (isinstance(old, str) and isinstance(new, str) and masks(new, old)):
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            change
            for key in {**old, **new}
            for change in _differences(
                f"{name}.{key}".lstrip("."), old.get(key, _ABSENT), new.get(key, _ABSENT)
            )
        ]
    if old is _ABSENT or new is _ABSENT:
        return [f"{name} was {'added' if old is _ABSENT else 'removed'}"]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [
            change
            for index, pair in enumerate(zip(old, new, strict=True))
            for change in _differences(f"{name}[{index}]", *pair)
        ]
    return [f"{name} was {clip(as_text(old), 70)}, and is now {clip(as_text(new), 70)}"]
