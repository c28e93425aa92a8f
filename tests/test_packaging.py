import json
import subprocess
import sys
import zipfile

from support.shell import ROOT, environment


def test_the_wheel_holds_all_that_the_demo_needs(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert (site / "failrate" / "py.typed").exists()
    assert list(site.glob("*.dist-info/licenses/LICENSE"))
    done = subprocess.run(
        [sys.executable, "-m", "failrate", "demo", "--out=out", "--json"],
        cwd=tmp_path,
        env=environment(PYTHONPATH=str(site)),
        capture_output=True,
        check=True,
    )
    assert json.loads(done.stdout)["trials"]["valid"] == 100
    assert json.loads((tmp_path / "out/manifest.json").read_text())["spec_path"].startswith(
        str(site)
    )
