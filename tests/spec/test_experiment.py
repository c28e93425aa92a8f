import codecs
import textwrap

import pytest

import failrate
from failrate import BadInput, Case, Experiment

SPEC = """\
experiment_id: shop
cases:
  - id: 007
    input: {reply: no, day: 2026-01-02, count: 3, code: 0012, word: café}
    expected: 30
  - id: 1.10
    prompt: hello
    expected: 30
system:
  python: app.py:answer
  prompt_version: v7
checks:
  - contains: "{{ case.expected }}"
trial:
  target_trials: 2
"""


@pytest.fixture(autouse=True)
def app(project):
    project.write(
        "app.py",
        "def answer(input):\n    return '30 days'\n\ndef pair(a, b): ...\nclass Idle: ...\n",
    )
    project.write("broken.py", "x = 1\nraise RuntimeError('no database')\n")


def load(project, text):
    return Experiment.from_file(project.write("spec.yaml", text))


def test_ids_and_words_stay_as_typed(project):
    first, second = load(project, SPEC).cases
    assert (first.id, second.id, second.input) == ("007", "1.10", "hello")
    assert first.input == {
        "reply": "no",
        "day": "2026-01-02",
        "count": 3,
        "code": "0012",
        "word": "café",
    }


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + SPEC.encode(),
        SPEC.encode("utf-16"),
        SPEC.encode("cp1252"),
        SPEC.replace("\n", "\r\n").encode(),
        f"---\n{SPEC}---\n".encode(),
    ],
    ids=["bom", "utf-16", "cp1252", "crlf", "markers"],
)
def test_a_spec_loads_however_it_was_saved(project, saved):
    (project.path / "saved.yaml").write_bytes(saved)
    assert Experiment.from_file("saved.yaml").cases == load(project, SPEC).cases


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("prompt: hello", "prompt: [hello", 8, "starts on line 7"),
        ("  target_trials", "\ttarget_trials", 15, "not tabs"),
        ("target_trials", "target_trails", 15, "Did you mean `target_trials`?"),
        ("checks:", "check:", 12, "Did you mean `checks`?"),
        ("    expected: 30\n  -", "    expect: 30\n  -", 5, "Did you mean `expected`?"),
        ("id: 1.10", "id: '007'", 6, "already used on line 3"),
        ("- id: 1.10\n    prompt", "- prompt", 6, "has no `id`"),
        ("prompt: hello", "prompt: hello\n    input: hi", 7, "both `input` and `prompt`"),
        ("prompt: hello", "prompt: hello\n    prompt: hi", 8, "already set on line 7"),
        ("app.py:answer", "app.py:answr", 10, "Did you mean `answer`?"),
        ("app.py:answer", "ap.py:answer", 10, "there is no file ap.py"),
        ("app.py:answer", "app.py", 10, "file.py:name"),
        ("app.py:answer", "app.py:pair", 10, "there is no environment"),
        ("app.py:answer", "broken.py:x", 10, "at broken.py:2: RuntimeError: no database"),
        ("python:", "pyton:", 10, "Did you mean `python`?"),
        ("prompt_version: v7", "command: [cat]", 11, "both `python` and `command`"),
        ("prompt_version: v7", "invalid-on: [timeout]", 11, "Did you mean `invalid_on`?"),
        ('  - contains: "{{ case.expected }}"\n', "", 12, "no checks"),
        ('"{{ case.expected }}"', "{{ case.expected }}", 13, "quote it"),
        ("prompt_version: v7", "invalid_on: [5xx]", 11, "Did you mean `http_5xx`?"),
        ("prompt_version: v7", "environment: {sqlite: x.sql}", 11, "top-level key"),
        ("trial:\n  target_trials", "trials", 14, "trial: {target_trials: N}"),
        ("target_trials: 2", "timeout: soon", 15, "90s, 15m"),
        (
            "trial:",
            "reset_required: true\nenvironment: {python: app.py:Idle}\ntrial:",
            14,
            "no `reset`",
        ),
        ("target_trials: 2", "target_trials: 0", 15, "greater than or equal to 1"),
        ("target_trials: 2", "target_trials: many", 15, "whole number"),
        ("target_trials: 2", "target_trials: true", 15, "not a number"),
        ("trial:", "reset_required: true\ntrial:", 14, "no environment"),
        ("trial:", "gate: {max_failure_rate: 5}\ntrial:", 14, "Did you mean 5%?"),
        ("trial:", "gate: {rules: [{tag: money}]}\ntrial:", 14, "no tag `money`"),
        ("trial:", "population: everyone\ntrial:", 14, "production_sample"),
        ("trial:", "metadata: {seed: abc}\ntrial:", 14, "whole number"),
        ("prompt: hello", "prompt: !!python/object/apply:os.getcwd []", 7, "isn't supported"),
    ],
)
def test_bad_input_names_file_line_cause_and_remedy(project, old, new, line, words):
    assert old in SPEC
    with pytest.raises(BadInput) as refusal:
        load(project, SPEC.replace(old, new))
    assert f"spec.yaml:{line}: " in str(refusal.value)
    assert words in str(refusal.value)
    assert refusal.value.remedy


@pytest.mark.parametrize("text", ["", "just words", "- a\n- b\n", "\0\0\0"])
def test_a_file_that_is_no_spec_is_refused(project, text):
    with pytest.raises(BadInput, match=r"spec\.yaml"):
        load(project, text)


def test_bad_input_exits_2_before_any_trial(project):
    project.write("spec.yaml", "cases: [\n")
    done = project.failrate("run", "spec.yaml", "--json", code=2)
    assert (done.json["error"]["file"], done.json["error"]["line"]) == ("spec.yaml", 2)
    assert not (project.path / "runs").exists()


def test_aliases_and_merges_are_read(project):
    text = SPEC.replace("- id: 007", "- &first\n    id: 007").replace("prompt: hello", "<<: *first")
    first, second = load(project, text).cases
    assert (second.id, second.input) == ("1.10", first.input)


def test_aliases_and_nesting_have_limits(project):
    levels = [f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(BadInput, match="aliases expanded"):
        load(project, SPEC + "metadata:\n  a0: &a0 [x]\n" + "\n".join(levels))
    with pytest.raises(BadInput, match="nest over"):
        load(project, SPEC + "metadata: " + "[" * 100_000)


def test_rules_by_risk_set_trials_and_limits():
    experiment = Experiment(
        cases=[
            Case("wording", tags=["tone"]),
            Case("refund", tags=["tone", "money"]),
            Case("named", tags=["money"]),
            Case("own", tags=["money"], trials=7),
            Case("other"),
        ],
        system=str,
        checks=[{"equals": "x"}],
        gate={
            "max_case_failure_rate": "30%",
            "rules": [
                {"tag": "tone", "trials": 3, "max_failure_rate": 0.5},
                {"tag": "money", "trials": 300, "max_failure_rate": "1%"},
                {"case": "named", "trials": 20},
            ],
        },
    )
    assert [(case.trials, case.max_failure_rate) for case in experiment.cases] == [
        (3, 0.5),
        (300, 0.01),
        (20, 0.01),
        (7, 0.01),
        (None, 0.3),
    ]


def test_a_spec_without_code_takes_it_from_keywords(project):
    class Bank:
        def reset(self, case): ...

    path = project.write(
        "spec.yaml",
        textwrap.dedent("""
        experiment_id: labels-only
        condition:
          id: one
          prompt: >
            Two lines
            of text.
          metadata: {task: dispute}
        trial: {unit: a conversation, target_trials: 3}
        system: {application_version: app-1}
        reset_required: true
        metadata: {seed: 42}
        """),
    )
    experiment = Experiment.from_file(
        path, system=str.upper, environment=Bank, checks=[lambda seen: "TEXT" in seen.output]
    )
    records = list(failrate.run(experiment).records)
    assert [record.failed for record in records] == [False] * 3
    assert records[0]["system_metadata"] == {"application_version": "app-1"}


def test_labels_and_times_are_read_as_people_type_them(project):
    design = load(project, SPEC.replace("v7", "1.10") + "  timeout: 2m\n").design
    assert (design.labels, design.timeout) == ({"prompt_version": "1.10"}, 120)


def test_a_file_in_a_package_may_use_relative_imports(project):
    project.write("shop_package/days.py", "DAYS = 30\n")
    project.write("shop_package/agent.py", "from .days import DAYS\nanswer = lambda _: DAYS\n")
    experiment = load(project, SPEC.replace("app.py", "shop_package/agent.py"))
    assert failrate.run(experiment).summary()["failure_rate"] == 0


def test_paths_are_relative_to_the_spec(project):
    project.write("deep/helper.py", "DAYS = 30\n")
    project.write("deep/random.py", "from helper import DAYS\nanswer = lambda _: DAYS\n")
    project.write("deep/spec.yaml", SPEC.replace("app.py", "random.py"))
    assert project.failrate("run", "deep/spec.yaml", "--json").json["failure_rate"] == 0
