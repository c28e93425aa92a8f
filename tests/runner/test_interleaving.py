from collections import Counter

import pytest

from failrate.experiment.case import Case
from failrate.experiment.parts import Condition
from failrate.records import Planned, outcome_record
from failrate.runner.interleaving import in_turns
from failrate.runner.seeds import variant_seed
from failrate.runner.slots import Schedule


def schedules(count, repeats):
    conditions = [Condition(name, Case(name), ()) for name in "abc"]
    planned = [Planned(name, name, repeats) for name in "abc"]
    return [Schedule(conditions, planned, variant_seed(1, f"v{n}")) for n in range(count)]


@pytest.mark.parametrize("count", [2, 3, 4])
def test_each_slot_is_run_by_all_in_a_row_and_each_takes_each_place_as_often(count):
    turns = list(in_turns(schedules(count, 12), seed=5))
    rows = [turns[start : start + count] for start in range(0, len(turns), count)]
    assert len(rows) == 36
    assert all(len({(slot.condition.id, slot.repeat) for _, slot in row}) == 1 for row in rows)
    places = Counter(
        (slot.condition.id, variant, place)
        for row in rows
        for place, (variant, slot) in enumerate(row)
    )
    assert set(places.values()) == {12 // count}
    assert len({slot.seed for _, slot in turns}) == len(turns)


def test_filled_slots_are_skipped():
    first, second = schedules(2, 2)
    for name in "abc":
        first.add(outcome_record(name, False, repeat=0))
    turns = [(variant, slot.repeat) for variant, slot in in_turns([first, second], seed=5)]
    assert turns[:3] == [(1, 0)] * 3
    assert Counter(turns[3:]) == {(0, 1): 3, (1, 1): 3}
