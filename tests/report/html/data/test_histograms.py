from failrate.analysis.summary import summarise
from failrate.records import outcome_record
from failrate.report.html.data.grid import worst_rows
from failrate.report.html.data.overview import Overview
from support.outcomes import source_from


def overview_of(trials, **fields):
    source = source_from(trials, **fields)
    summary = summarise(source)
    return Overview(source, summary, worst_rows(summary, 10))


def test_an_outage_shows_where_it_happened():
    timeline = overview_of({"a": "P" * 40 + "F" * 5 + "I" * 3}, ordered=True).timeline
    assert [stretch["P"] for stretch in timeline.bins] == [5] * 8 + [0, 0]
    assert timeline.bins[-2:] == [{"P": 0, "F": 5, "I": 0}, {"P": 0, "F": 0, "I": 3}]


def test_a_file_in_no_known_order_has_no_timeline():
    assert overview_of({"a": "PF"}).timeline is None


def test_an_outlier_joins_the_last_bin_and_an_invalid_trial_none():
    trials = [outcome_record("a", False, duration_s=1.05) for _ in range(200)]
    trials += [outcome_record("a", failed, duration_s=500) for failed in (True, None)]
    seconds = overview_of(trials).usage.seconds
    assert seconds.width == 0.1
    assert seconds.bins[10]["P"] == 200 and seconds.bins[-1] == {"P": 0, "F": 1, "I": 0}
