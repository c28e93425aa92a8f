"""Take report.png again, from a run of the calendar example. It needs `chromium` on PATH."""

import contextlib
import sys
import tempfile
from pathlib import Path

import failrate

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests"))
from support.browser import chromium  # noqa: E402


def main():
    spec = ROOT / "examples/calendar/careful.yaml"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run = failrate.run(failrate.Experiment.from_file(spec, perturbations=[]), "out", seed=1)
        with chromium() as browser:
            page = browser.new_page(
                viewport={"width": 1160, "height": 900}, device_scale_factor=1.5
            )
            page.goto((run.path / "report.html").resolve().as_uri())
            cases = page.locator("#cases").bounding_box()
            page.set_viewport_size(
                {"width": 1160, "height": round(cases["y"] + cases["height"]) + 15}
            )
            page.screenshot(path=ROOT / "docs/images/report.png")


if __name__ == "__main__":
    main()
