"""python with_inspect.py TRIALS. It has no model, display, live log or control server."""

import sys

import work
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, scorer
from inspect_ai.solver import solver


@solver
def echo():
    async def solve(state, generate):
        state.output.completion = await work.echo(state.input)
        return state

    return solve


@scorer(metrics=[accuracy()])
def equals():
    async def score(state, target):
        return Score(value=CORRECT if state.output.completion == target.text else INCORRECT)

    return score


trials = int(sys.argv[1])
samples = [Sample(id=name, input=text, target=text) for name, text in work.CASES.items()]
[log] = eval(
    Task(dataset=samples, solver=echo(), scorer=equals()),
    model="none",
    epochs=trials // len(work.CASES),
    max_samples=work.CONCURRENCY,
    display="none",
    log_dir="logs",
    log_realtime=False,
    log_buffer=trials,
    ctl_server=False,
)
assert log.results.completed_samples == trials
assert log.results.scores[0].metrics["accuracy"].value == 1
