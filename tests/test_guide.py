"""The README, and the guide from a first run to a nightly trend, followed by their own commands."""

import csv
import itertools
import json
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from support.judging import says, shown
from support.manual import GUIDE, README, Reader, examples
from support.mock_llm import MockLLM
from support.shell import ROOT, rows


class SeededReader(Reader):
    """Gives each run a seed of its own, so that a gate's false alarm can't fail the test."""

    def __init__(self, project, **env):
        super().__init__(project, **env)
        self.seeds = itertools.count(1)

    def run(self, code, language="sh", exit=0):
        draws = r"failrate (run|baseline|explain) (?!.*--seed).*"
        super().run(re.sub(draws, lambda m: f"{m[0]} --seed {next(self.seeds)}", code), "sh", exit)


@pytest.fixture
def reader(project):
    """Someone who has copied the agent and started the scripted model, as the guide says to."""
    shutil.copy(ROOT / "src/failrate/bundled/agent_demo/agent.py", project.path)
    module = re.search(r"^python -m (\S+) 8080 &$", GUIDE.read_text(encoding="utf-8"), re.M)[1]
    with subprocess.Popen(
        [sys.executable, "-m", module, "0"], stdout=subprocess.PIPE, text=True
    ) as model:
        try:
            yield SeededReader(project, OPENAI_BASE_URL=model.stdout.readline().strip())
        finally:
            model.kill()


def is_right(output, price):
    return output == f"I have refunded ${price}."


def judge(request):
    data = shown(request)
    return says(
        "pass" if is_right(data["evidence"]["output"], data["case"]["expected"]) else "fail"
    )


def label(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        sample = list(csv.DictReader(file))
    for row in sample:
        row["label"] = "pass" if is_right(row["output"], row["expected"]) else "fail"
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(sample[0]))
        writer.writeheader()
        writer.writerows(sample)


def run_workflow(reader, name):
    """Run the steps that call failrate, and give the job's summary."""
    summary = reader.project.write("summary.md", "")
    reader.env["GITHUB_STEP_SUMMARY"] = str(summary)
    workflow = yaml.safe_load((reader.project.path / ".github/workflows" / name).read_text())
    (job,) = workflow["jobs"].values()
    for step in job["steps"]:
        if "failrate " in step.get("run", ""):
            reader.run(step["run"])
    return summary.read_text(encoding="utf-8")


def test_the_readme_shows_real_output_and_measures_an_agent(reader, project):
    demo, *rest = examples(README)
    reader.env["COLUMNS"] = "80"
    reader.follow(demo)
    assert rows(reader.printed) < 24  # One more line is on standard error.
    assert "Warning: Capture sees only" in reader.printed
    # The demo ends on the two commands that the README runs next.
    for line in reader.printed.splitlines()[-2:]:
        assert line.partition(": ")[2] in rest[1].body
    for example in rest:
        reader.follow(example)
    assert len(project.records("runs/first")) == 20


@pytest.mark.timeout(600)
def test_the_guide_leads_from_a_first_run_to_a_nightly_trend(reader, project):
    with MockLLM(judge) as mock:
        reader.env.update(JUDGE_URL=mock.url, JUDGE_MODEL="judge-1")
        for example in examples(GUIDE):
            if "--labels labels.csv" in example.body:
                label(project.path / "labels.csv")
            reader.follow(example)

    assert project.failrate("show", "runs/first", "--trial", 26, "--failed").out.count("FAILED")
    ranking = json.loads((project.path / "runs/models/summary.json").read_text())["ranking"]
    assert [variant["name"] for variant in ranking] == ["large", "small"]

    assert "pass" in run_workflow(reader, "reliability.yml").lower()
    assert (project.path / "runs/ci/junit.xml").exists()

    reader.env["REFUND_MODEL"] = "small"
    assert "runs/nightly/wed" in run_workflow(reader, "nightly.yml")
    history = project.failrate("history", "history.jsonl", "--json").json
    assert len(history["runs"]) == 4
    assert [(change["kind"], change["run"]) for change in history["changes"]] == [("step", 2)]


def test_the_first_night_needs_no_history_file(reader, project):
    for example in examples(GUIDE):
        if "file" in example.options:
            reader.follow(example)
    assert run_workflow(reader, "nightly.yml")
    assert len(project.failrate("history", "history.jsonl", "--json").json["runs"]) == 1
