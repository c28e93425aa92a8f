"""Scripted judges, and small runs for them to judge."""

import itertools
import json
from collections import defaultdict

import failrate


def says(verdict, reason=None):
    return json.dumps({"reason": reason or f"it is a {verdict}", "verdict": verdict})


def shown(request):
    """The data that a judge was given."""
    return json.loads(request.prompt)


def judge(mock, rubric="The reply is right.", votes=1, **model):
    block = {"base_url": mock.url, "model": "judge-1", **model}
    return {"judge": {"rubric": rubric, "model": block, "votes": votes}}


def passing_in_ten(passes):
    """A judge that passes each case exactly so often in every ten calls, and others always."""
    calls = defaultdict(itertools.count)

    def answer(request):
        case = shown(request)["case"]["id"]
        if next(calls[case]) % 10 < passes.get(case, 10):
            return says("pass", f"{case} cites the policy")
        return says("fail", f"{case} is an upsell")

    return answer


def echo(input):
    if input == "crash":
        raise RuntimeError("the system broke")
    return input


def run_of(out, inputs, checks=({"equals": "ok"},), trials=1, system=echo, **spec):
    """`inputs` maps each case's id to its input, which the system echoes."""
    cases = [{"id": id, "input": input} for id, input in inputs.items()]
    experiment = failrate.Experiment(
        "judged", cases=cases, system=system, checks=list(checks), trials=trials, **spec
    )
    return failrate.run(experiment, out=out, concurrency=1)
