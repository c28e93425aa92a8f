import numpy as np
import pytest

from failrate import Verdict
from failrate.errors import MeasurementError
from support.checking import build, refusal, verdict


@pytest.mark.parametrize("result", [True, False, np.True_, np.False_, Verdict(np.False_, "why")])
def test_bools_and_verdicts(result):
    async def later(evidence):
        return result

    assert verdict(lambda evidence: result).passed is bool(result)
    assert verdict(later).passed is bool(result)


@pytest.mark.parametrize(
    "result", [None, float("nan"), 1, 0.0, "False", (False, "why"), np.array([True]), Verdict(None)]
)
def test_anything_else_is_a_measurement_error(result):
    with pytest.raises(MeasurementError, match="Return True, False or Verdict"):
        verdict(lambda evidence: result)


def test_an_assertion_is_a_fail_with_its_message_or_its_line(project):
    project.write(
        "own_checks.py",
        """
        def bare(evidence):
            assert evidence.output == 4

        def worded(evidence):
            assert False, "not four"

        def polite(evidence):
            "The reply says please."
            return False
        """,
    )
    assert verdict("own_checks.py:bare", 5).reason == "`assert evidence.output == 4` failed"
    assert verdict({"python": "own_checks.py:worded"}) == Verdict(False, "not four")
    assert verdict("own_checks.py:polite", "No").reason == (
        'returned False (The reply says please); the output was "No"'
    )
    assert build("own_checks.py:polite").name == "polite"


def test_a_check_gets_its_own_copy_of_the_evidence():
    def vandal(evidence):
        evidence.output.append(1)
        evidence.case.expected.append(1)
        return True

    output, expected = [], []
    assert verdict(vandal, output, expected=expected).passed
    assert output == expected == []


def test_of_chooses_the_output():
    check = {"python": lambda evidence: evidence.output == 3, "of": "output.n"}
    assert verdict(check, {"n": 3}).passed
    assert "found nothing" in verdict(check, {}).reason


def test_a_function_of_two_arguments_is_refused():
    assert "(evidence)" in refusal(lambda output, expected: True)
