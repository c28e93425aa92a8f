import pytest

from support.outcomes import SUITE_A


@pytest.mark.parametrize(
    ("arguments", "key", "expected"),
    [
        ("detect --fault-rate 0.4 --miss 0.001", "trials", 14),
        ("prove --max-failure-rate 1%", "trials", 299),
        ("votes --rate 60% --votes 5", "pass_probability", 0.68256),
        ("precision a.csv --half-width 0.0142", "repeats", 10),
        ("threshold a.csv --threshold 85%", "false_rejection_rate", 0.334),
        ("gate a.csv --drop 1 --cases 1", "repeats", 5),
    ],
)
def test_each_question(project, arguments, key, expected):
    rows = [f"{case},{letter == 'P'}" for case, letters in SUITE_A.items() for letter in letters]
    project.write("a.csv", "\n".join(["case,passed", *rows]))
    answer = project.failrate("plan", *arguments.split(), "--json").json
    assert answer[key] == pytest.approx(expected)


def test_a_plan_is_a_sentence(project):
    assert "Run 299 trials." in project.failrate("plan", "prove", "--max-failure-rate", "1%").words
