"""How often `explain` names the right step, and how often it names one where none decided.

    python benchmarks/explain.py [RUNS_FOR_EACH_LENGTH [KIND...]]

A Python agent calls a scripted model over HTTP, through the real recorder. Each run records one
failed trial and explains it with the default budget.

- decided: one reply, chosen at random, takes the failure rate from 20% to 95%.
- unseen: a random tool fails the trial half the time, and the model never hears of it.
- seen: the same, but the tool's result is in the next request.
- coins: the search and the test alone, with no recorder, which is cheap enough for many runs.
"""

import json
import random
import sys
import tempfile
import urllib.request
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import failrate
from failrate.stats.gate import ALPHA
from failrate.stats.step_search import StepSearch, rise_p_value
from support.scripted_model import Say, ScriptedModel

LENGTHS = (4, 8, 12, 16, 20)
BEFORE, AFTER, IF_GOOD = 0.2, 0.95, 0.05
BAD_REPLY = (BEFORE - IF_GOOD) / (AFTER - IF_GOOD)
draws = random.Random(1)


def script(heard):
    """The model sees only the conversation, which begins with the deciding step's number."""
    deciding = len(heard.results) + 1 == int(heard.said)
    move = "bad" if deciding and draws.random() < BAD_REPLY else f"good-{draws.randrange(3)}"
    return Say(calls=[("move", {"move": move})])


def agent_of(url, kind, steps, at):
    def agent(said):
        messages, chance = [{"role": "user", "content": said}], IF_GOOD
        for step in range(1, steps + 1):
            body = json.dumps({"model": "m", "messages": messages}).encode()
            with urllib.request.urlopen(f"{url}/chat/completions", body) as reply:
                message = json.load(reply)["choices"][0]["message"]
            [call], result = message["tool_calls"], "done"
            if "bad" in call["function"]["arguments"]:
                chance = AFTER
            if kind != "decided" and step == at:
                chance = draws.randrange(2)
                result = f"status {chance}" if kind == "seen" else result
            messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": result}]
        return json.dumps([draws.random() >= chance, chance == AFTER])

    return agent


def explain_one(url, kind, steps):
    at = draws.randint(1, steps)
    experiment = failrate.Experiment(
        cases=[{"id": "a", "input": str(at if kind == "decided" else 0)}],
        system=agent_of(url, kind, steps, at),
        checks=[{"contains": "[true"}],
        capture={"upstreams": {"openai": url}},
        trials=5,
    )
    while True:
        with tempfile.TemporaryDirectory() as folder:
            run = failrate.run(experiment, out=Path(folder, "run"), concurrency=1)
            for record in run.records:
                if record.failed and json.loads(record.evidence["output"])[1] == (
                    kind == "decided"
                ):
                    return at, failrate.explain(
                        run, record.trial_id, spec=experiment, concurrency=1
                    )


def measure(kind, runs):
    with ScriptedModel(script) as model:
        for steps in LENGTHS:
            outcomes, trials = Counter(), 0
            for _ in range(runs):
                at, found = explain_one(model.base_url, kind, steps)
                right = kind == "decided" and found.step == at
                outcomes["right" if right else "WRONG" if found.step else found.outcome] += 1
                trials += found.trials
                model.served.clear()
            print(f"{kind}, {steps} steps: {dict(outcomes)}, {trials / runs:.1f} trials")


def simulate_one(steps, before, after):
    """The search and the test with coins for trials. It gives the outcome and the trials used."""
    at, search, used = draws.randint(1, steps), StepSearch(steps), 1

    def fails(held):
        return draws.random() < (after if held >= at else before)

    while not search.is_sure and used < 80 - 24:
        held, used = search.next_held(), used + 1
        search.add(held, fails(held))
    sides = [(sum(map(fails, [held] * 12)), 12) for held in (search.best - 1, search.best)]
    right = search.best == at and before < after
    return "none" if rise_p_value(*sides) > ALPHA else "right" if right else "WRONG", used + 24


def simulate(runs):
    for before, after in ((BEFORE, AFTER), (0.5, 0.5)):
        ends = [simulate_one(steps, before, after) for steps in LENGTHS for _ in range(runs)]
        outcomes, trials = Counter(end[0] for end in ends), sum(end[1] for end in ends)
        print(f"coins, {before} to {after}: {dict(outcomes)}, {trials / len(ends):.1f} trials")


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 12
    for name in sys.argv[2:] or ("decided", "unseen", "seen", "coins"):
        simulate(count) if name == "coins" else measure(name, count)
