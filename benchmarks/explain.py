"""How often `explain` names the right step, and how often it names one where none decided.

    python benchmarks/explain.py [RUNS_FOR_EACH_LENGTH]

A Python agent calls a scripted model over HTTP, through the real recorder. Each run records one
failed trial and explains it with the default budget.

- decided: one reply, chosen at random, takes the failure rate from 20% to 95%.
- random tool, unseen: a tool fails the trial half the time, and the model never hears of it.
- random tool, seen: the same, but the tool's result is in the next request.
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
                result = f"status {chance}" if kind == "random tool, seen" else result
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


def main(runs):
    with ScriptedModel(script) as model:
        for kind in ("decided", "random tool, unseen", "random tool, seen"):
            for steps in LENGTHS:
                outcomes, trials = Counter(), 0
                for _ in range(runs):
                    at, found = explain_one(model.base_url, kind, steps)
                    right = kind == "decided" and found.step == at
                    outcomes["right" if right else "WRONG" if found.step else found.outcome] += 1
                    trials += found.trials
                    model.served.clear()
                print(
                    f"{kind}, {steps} steps: {dict(outcomes)}, {trials / runs:.1f} trials",
                    flush=True,
                )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
