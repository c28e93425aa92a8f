import itertools

import pytest
from scipy.stats import fisher_exact

import failrate
from support.replaying import APP, contents, first_failed, write_shop

PRICES = "prices: {input_per_million: 1000, output_per_million: 1000}\n"
CALL = 0.018
"""What a scripted reply costs at those prices."""


def one_in_five():
    amounts = itertools.cycle([200, 20, 20, 20, 20])
    return lambda heard: next(amounts)


def record(project, model, kind="python", app=APP, more=PRICES):
    return failrate.run(write_shop(project, kind, model.base_url, app, more), out="out", trials=1)


def test_the_deciding_call_is_named_with_its_counts_and_what_passed(project, model):
    model.script.amounts = one_in_five()
    spec = write_shop(project, "python", model.base_url, more=PRICES)
    run = failrate.run(spec, out="out", trials=1, isolation="process")
    stored = contents(run.path)
    done = project.failrate("explain", "out", "--trial", 1, "--json", "--html", "why.html")
    found = done.json
    assert (found["step"], found["after"]) == (2, {"failed": 12, "trials": 12})
    failed = found["before"]["failed"]
    assert failed in (2, 3) and found["before"]["trials"] == 12
    expected = fisher_exact([[12, 0], [failed, 12 - failed]], alternative="greater").pvalue
    assert found["p_value"] == pytest.approx(expected)
    assert f"({failed} of 12) to 100% (12 of 12)" in found["sentence"]
    assert found["actions"][1] == "called refund(amount=200)"
    assert [each["did"] for each in found["passing"]] == ["called refund(amount=20)"]
    live = len(model.served) - 3
    assert (found["spent"]["calls"], found["spent"]["cost"]) == (live, pytest.approx(live * CALL))
    assert found["forecast"]["most"]["cost"] == pytest.approx(80 * 3 * CALL)
    assert "Likely cost: about" in done.err
    page = (project.path / "why.html").read_text()
    assert "Failure rate by step" in page and "refund(amount=20)" in page
    assert contents(run.path) == stored


@pytest.mark.parametrize("kind", ["chat", "python"])
def test_a_model_that_honours_seeds_gets_fresh_ones(project, model, kind):
    app = APP.replace('"model": "m"', '"model": "m", "seed": 5')
    run = record(project, model, kind, app)
    unlucky = model.served[0][0].body["seed"]
    model.script.amounts = lambda heard: 200 if heard.body["seed"] == unlucky else 20
    found = failrate.explain(run, trial=1)
    assert (found.step, found.before) == (2, {"failed": 0, "trials": 12})


def test_every_continuation_starts_from_a_reset(project, model):
    model.script.amounts = one_in_five()
    app = APP.replace('f"refunded {amount}"', 'f"refunded {PAID.append(amount) or sum(PAID)}"')
    app += "PAID = []\nclass Till:\n    def reset(self): PAID.clear()\n"
    app += "    def snapshot(self): return list(PAID)\n"
    run = record(project, model, app=app, more="environment: {python: app.py:Till}")
    assert failrate.explain(run, trial=1).step == 2


def test_a_case_that_always_fails_has_no_step(project, model):
    record(project, model, "chat")
    done = project.failrate("explain", "out", "--trial", 1, "--html", "why.html", code=3)
    assert "The case always fails" in done.words


def test_a_random_tool_that_the_model_never_sees_gives_no_step(project, model):
    app = APP.replace('reply["content"]', "next(LUCK)")
    app += "import itertools\nLUCK = itertools.cycle(['no', 'no', 'refunded 20'])\n"
    found = failrate.explain(record(project, model, app=app), 1, max_trials=40, concurrency=1)
    assert (found.step, found.outcome) == (None, "no_step")
    assert found.trials <= 40 and "No one step" in found.sentence


def test_a_random_result_is_not_blamed_on_the_call_after_it(project, model):
    model.script.amounts = lambda heard: 200 if heard.results == ["stale"] else 20
    app = APP.replace('"order 7 cost 20"', "next(LUCK)")
    app += "import itertools\nLUCK = itertools.cycle(['stale', 'stale', 'fresh'])\n"
    found = failrate.explain(record(project, model, app=app), 1, concurrency=1)
    assert (found.step, found.outcome) == (None, "not_held")
    assert (found.difference["recorded"], found.difference["sent"]) == ("stale", "fresh")


def test_a_timestamp_stops_it_before_any_call_is_paid_for(project, model):
    app = "import time\n" + APP.replace('"order 7 cost 20"', "str(time.time())")
    found = failrate.explain(record(project, model, app=app), 1)
    assert "can't be held" in found.sentence and found.difference["ignore"]
    assert len(model.served) == 3


def test_a_failure_that_was_fixed_costs_nothing(project, model):
    run = record(project, model, "command")
    project.write("app.py", APP.replace('reply["content"]', '"refunded 20"'))
    assert failrate.explain(run, 1).outcome == "not_reproduced"
    assert len(model.served) == 3


@pytest.mark.parametrize("limit", [{"max_cost": 10 * CALL}, {"max_tokens": 180}])
def test_only_live_calls_count_against_a_limit(project, model, limit):
    model.script.amounts = one_in_five()
    found = failrate.explain(record(project, model), 1, concurrency=1, **limit)
    assert (found.outcome, found.step) == ("limit", None)
    assert 10 <= len(model.served) - 3 <= 12


@pytest.mark.parametrize("most", [1, 2, 5])
def test_a_tiny_budget_is_kept(project, model, most):
    model.script.amounts = one_in_five()
    found = failrate.explain(record(project, model), 1, max_trials=most)
    assert found.step is None and found.trials <= most


def test_only_a_failed_trial_is_explained(project, model):
    model.script.amounts = one_in_five()
    run = failrate.run(write_shop(project, "chat", model.base_url), out="out", trials=2)
    with pytest.raises(failrate.BadInput, match="passed"):
        failrate.explain(run, 3 - first_failed(run))
