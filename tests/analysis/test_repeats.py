from failrate.analysis.counts import Counts
from failrate.analysis.repeats import independent_counts
from failrate.records import Source

COUNTS = {
    "passing": Counts("passing", "passing", planned=5, valid=5),
    "failing": Counts("failing", "failing", planned=5, valid=3, failed=3, invalid=2),
    "flaky": Counts("flaky", "flaky", planned=5, valid=5, failed=2),
    "unmeasured": Counts("unmeasured", "unmeasured", planned=5),
}


def source(**metadata):
    return Source("p", "failrate", "e", lambda: iter(()), manifest={"spec": {"metadata": metadata}})


def test_an_ordinary_run_keeps_every_repeat():
    ordinary = source(seed=1)
    assert independent_counts(ordinary, COUNTS) is COUNTS
    assert not ordinary.notices


def test_a_probes_unanimous_repeats_count_once_and_its_gaps_stay():
    probed = source(battery_version="1")
    counts = independent_counts(probed, COUNTS).values()
    figures = [(tally.passed, tally.valid, tally.unfilled) for tally in counts]
    assert figures == [(1, 1, 0), (0, 1, 2), (3, 5, 0), (0, 0, 5)]
    assert [notice.code for notice in probed.notices] == ["identical_repeats"]
