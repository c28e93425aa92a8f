import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest

import failrate
from support.shell import ROOT, environment

SUITE = """
    import asyncio, pathlib, unittest
    import pytest, failrate

    def note(word):
        with open(pathlib.Path(__file__).with_name("log"), "a") as log:
            log.write(word + "\\n")

    @pytest.fixture(scope="module")
    def server():
        note("server up")
        yield
        note("server down")

    @pytest.fixture
    def basket(server):
        yield []
        note("basket emptied")

    @pytest.fixture
    def shaky():
        assert repeat() != 2, "no database"

    @pytest.fixture
    def leaky():
        yield
        assert repeat() != 1

    def repeat():
        return failrate.current_trial().repeat

    @pytest.mark.failrate(trials=14)
    def test_fresh(basket, tmp_path):
        assert basket == [] and list(tmp_path.iterdir()) == []
        basket.append(1)
        (tmp_path / "file").touch()

    @pytest.mark.failrate(trials=14)
    def test_flaky():
        print("output of trial", repeat())
        assert repeat() not in (4, 9)

    @pytest.mark.failrate(detect=0.4, miss=0.001)
    @pytest.mark.parametrize("good", [True, False])
    def test_each(good):
        assert good

    @pytest.mark.failrate(trials=5)
    def test_fixture_breaks(shaky): ...

    @pytest.mark.failrate(trials=5)
    def test_teardown_breaks(leaky): ...

    @pytest.mark.failrate(trials=100, max_failure_rate="20%")
    @pytest.mark.parametrize("failures", [5, 18, 40])
    def test_limit(failures):
        assert repeat() >= failures

    @pytest.mark.failrate(trials=10, max_failure_rate=0.05, allow_inconclusive=True)
    def test_lenient(): ...

    @pytest.mark.failrate(max_failure_rate=0.05)
    def test_proves(): ...

    @pytest.mark.failrate(trials=3)
    async def test_async():
        await asyncio.sleep(0)
        assert repeat() != 1

    @pytest.mark.asyncio
    @pytest.mark.failrate(trials=3)
    async def test_with_an_async_plugin():
        assert repeat() != 2

    @pytest.mark.failrate(trials=3)
    class TestMethods:
        def test_new_self(self):
            assert not hasattr(self, "seen")
            self.seen = True

    @pytest.mark.failrate(trials=3)
    class TestUnit(unittest.TestCase):
        def test_unit(self):
            self.assertNotEqual(repeat(), 1)

    @pytest.mark.failrate(trials=3)
    @pytest.mark.skip
    def test_skipped(): ...

    @pytest.mark.failrate(trials=3)
    @pytest.mark.xfail(strict=True)
    def test_known_flake():
        assert repeat() != 1

    @pytest.mark.failrate(trails=3)
    def test_misspelt(): ...

    def test_unmarked():
        note("unmarked")
"""
EXPECTED = {
    "test_fresh": ("passed", 14, 0),
    "test_flaky": ("failure", 14, 2),
    "test_each[True]": ("passed", 14, 0),
    "test_each[False]": ("failure", 14, 14),
    "test_fixture_breaks": ("error", 4, 0),
    "test_teardown_breaks": ("error", 4, 0),
    "test_limit[5]": ("passed", 100, 5),
    "test_limit[18]": ("failure", 100, 18),
    "test_limit[40]": ("failure", 100, 40),
    "test_lenient": ("passed", 10, 0),
    "test_proves": ("passed", 59, 0),
    "test_async": ("failure", 3, 1),
    "test_with_an_async_plugin": ("failure", 3, 1),
    "test_new_self": ("passed", 3, 0),
    "test_unit": ("failure", 3, 1),
    "test_known_flake": ("skipped", 3, 1),
    "test_skipped": ("skipped",),
    "test_misspelt": ("error",),
    "test_unmarked": ("passed",),
}


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *map(str, arguments)]
    env = {key: value for key, value in environment().items() if not key.startswith("PYTEST")}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def junit_outcomes(path):
    return [
        (case.get("name"), next((child.tag for child in case), "passed"))
        for case in ET.parse(path).iter("testcase")
    ]


@pytest.mark.parametrize("flags", [(), ("-n", "2")], ids=["plain", "xdist"])
def test_a_marked_test_is_one_item_of_many_trials(project, flags):
    project.write("test_suite.py", SUITE)
    done = run_pytest(project.path, "--failrate-out=out", "--junitxml=junit.xml", *flags)
    assert done.returncode == 1, done.stdout + done.stderr
    assert sorted(junit_outcomes("junit.xml")) == sorted((k, v[0]) for k, v in EXPECTED.items())

    summary = failrate.load("out").summary()
    saved = {
        case["id"].split("::")[-1]: (case["valid"], case["failed"]) for case in summary["cases"]
    }
    assert saved == {name: row[1:] for name, row in EXPECTED.items() if row[1:]}
    assert summary["invalid_by_stage"] == {"reset": 2}

    log = (project.path / "log").read_text().splitlines()
    assert [log.count(word) for word in ("server up", "server down", "unmarked")] == [1, 1, 1]
    assert log.count("basket emptied") == 14
    for words in (
        "2 of 14 trials failed",
        "assert 4 not in (4, 9)",
        "output of trial 4",
        "0 of 4 valid trials failed, 1 invalid",
        "no database",
        "Inconclusive",
        "Did you mean `trials`?",
    ):
        assert words in done.stdout
    assert "output of trial 5" not in done.stdout
    assert "never overwritten" in run_pytest(project.path, "--failrate-out=out").stderr


def test_a_suite_without_the_marker_imports_almost_nothing(project):
    project.write(
        "test_plain.py",
        """
        import sys
        def test_modules():
            ours = {name for name in sys.modules if name.startswith("failrate")}
            assert ours == {"failrate", "failrate._version", "failrate.pytest_plugin"}
        """,
    )
    done = run_pytest(project.path)
    assert done.returncode == 0, done.stdout
    assert "failrate (" not in done.stdout


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_refund_bots_tests_tell_the_builds_apart(tmp_path, seed):
    correct = ["plain", "chatty"]
    faulty = [
        "always-14-days",
        "sometimes-14-days",
        "forgets-receipt",
        "refunds-late",
        "pays-twice",
    ]
    builds = [f"--build={build}" for build in correct + faulty]
    junit = tmp_path / "junit.xml"
    example = ROOT / "examples" / "refund_bot"
    run_pytest(example, ".", *builds, f"--failrate-seed={seed}", f"--junitxml={junit}", "--tb=no")
    results = junit_outcomes(junit)
    assert len(results) == 21
    assert {name[:-1].split("[")[1] for name, outcome in results if outcome != "passed"} == set(
        faulty
    )
    assert "error" not in dict(results).values()
