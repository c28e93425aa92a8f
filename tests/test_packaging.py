import json
import subprocess
import sys
import zipfile

from support.shell import ROOT, environment


def test_the_wheel_holds_all_that_the_demos_need(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert (site / "failrate" / "py.typed").exists()
    assert list(site.glob("*.dist-info/licenses/LICENSE"))
    for demo, trials in (([], 100), (["agent", "--trials=1"], 3)):
        out = tmp_path / f"out-{trials}"
        done = subprocess.run(
            [sys.executable, "-m", "failrate", "demo", *demo, "--out", out, "--json"],
            cwd=tmp_path,
            env=environment(PYTHONPATH=str(site)),
            capture_output=True,
            check=True,
        )
        counts = json.loads(done.stdout)["trials"]
        assert counts["failed"] < counts["valid"] == trials
        assert json.loads((out / "manifest.json").read_text())["spec_path"].startswith(str(site))
