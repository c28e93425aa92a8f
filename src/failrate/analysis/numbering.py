"""The number by which a summary cites a trial and `show --trial` finds it."""

from __future__ import annotations

from failrate.records import Record


def trial_number(record: Record, position: int) -> int:
    """Its `trial_id` if that is a whole number, and otherwise its place in the source, from 1."""
    number = record.get("trial_id")
    return number if type(number) is int and 0 <= number < 2**63 else position
