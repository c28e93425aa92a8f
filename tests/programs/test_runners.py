import pytest

from failrate.programs.runners import missing_program, why_untested
from failrate.programs.running import Finished


@pytest.mark.parametrize(
    ("output", "none_ran"),
    [
        ("Ran 0 tests in 0.000s\n\nOK", True),
        ("Ran 2 tests in 0.000s\n\nOK (skipped=2)", True),
        ("Ran 2 tests in 0.000s\n\nOK (skipped=1)", False),
        ("\x1b[33m=== 3 skipped, 1 warning in 0.01s ===\x1b[0m", True),
        ("1 passed, 3 skipped in 0.01s", False),
        ("# tests 0\n# pass 0\n# fail 0", True),
        ("# tests 10\n# pass 10\n# fail 0", False),
        ("?   \tshop\t[no test files]", True),
        ("?   \tshop\t[no test files]\nok  \tshop/cart\t0.002s", False),
        ("test result: ok. 0 passed; 0 failed", True),
        ("test result: ok. 2 passed; 0 failed\ntest result: ok. 0 passed; 0 failed", False),
        ("", False),
    ],
)
def test_an_exit_code_of_0_with_no_test_run(output, none_ran):
    assert bool(why_untested(["make", "test"], Finished(0, output, False, ""))) is none_ran


@pytest.mark.parametrize(("module", "missing"), [("pytest", "pytest"), ("solution", None)])
def test_only_a_missing_tool_is_excused(module, missing):
    finished = Finished(1, "", False, f"/usr/bin/python3: No module named {module}\n")
    assert missing_program(["python3", "-m", module], finished) == missing
