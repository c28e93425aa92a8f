import itertools
import tracemalloc

from failrate.api.summarising import summary_of
from failrate.records import Source, outcome_record
from failrate.report.html.pages import run_page
from support.pages import Parsed, page_of

LIMIT = 10_000_000


def wordy(case, failed, size=10_000):
    return outcome_record(case, failed, evidence={"output": f"start {'x' * size} end"})


def test_failures_are_kept_first_however_late_they_come():
    passes = [wordy(f"case-{n % 100}", False) for n in range(3000)]
    text = page_of([*passes, *(wordy(f"case-{n}", True) for n in range(50, 100))])
    page = Parsed(text)
    kept = {(trial["case_id"], trial["failed"]) for trial in page.trials.values()}
    assert kept >= set(itertools.product([f"case-{n}" for n in range(50, 100)], (True, False)))
    assert f"a sample of {len(page.trials):,} of the 3,050 trials, failures first" in page.text
    assert "all 50 failed or invalid" in page.text and len(text.encode()) < LIMIT


def test_a_pass_is_kept_to_read_beside_very_many_failures():
    page = Parsed(page_of([*(wordy("a", True, 90_000) for _ in range(400)), wordy("a", False)]))
    assert page.trials["trial-401"]["failed"] is False


def test_a_long_row_shows_its_first_trials_fairly_and_later_failures_apart():
    (line,) = Parsed(page_of({"a": "P" * 900 + "F"})).grids[0]["rows"][0]["lines"]
    assert line["cells"].split() == [f"P{number}" for number in range(1, 201)]
    assert (line["later"], line["unlisted"]) == ("F901", 701)


def test_a_huge_suite_lists_its_worst_cases_and_says_so():
    page = Parsed(page_of({**{f"case-{n}": "P" for n in range(3500)}, "last": "F"}))
    assert page.grids[0]["rows"][0]["case"] == "last"
    assert "The grid lists the worst 3,000 of 3,501 cases." in page.text


def test_a_huge_trial_keeps_its_ends_and_its_change_of_state():
    rows = {str(n): "<" * 50 for n in range(20_000)}
    evidence = {
        "output": f"start {'<' * 3_000_000} end",
        "events": [{"type": "log", "message": str(n)} for n in range(50_000)],
        "before": rows,
        "after": {**rows, "19999": "changed"},
    }
    text = page_of([outcome_record("a", True, evidence=evidence)])
    trial = Parsed(text).trials["trial-1"]
    output, events, changes = trial["output"], trial["steps"], trial["evidence"]["changes"]
    assert output.startswith("start") and output.endswith("end") and "not shown" in output
    assert events[-1]["content"] == "49999" and changes[0]["after"] == "changed"
    assert trial["shortened"] and len(text) < 400_000


def test_memory_does_not_grow_with_the_evidence():
    def peak(trials):
        def read():
            return (wordy(f"case-{n % 20}", n % 3 == 0, 100_000) for n in range(trials))

        source = Source("out", "failrate", "big", read)
        summary = summary_of([source])
        tracemalloc.start()
        try:
            run_page([source], summary)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2000) < peak(200) + 8_000_000
