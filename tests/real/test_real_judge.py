import subprocess
import sys

import pytest

from support.shell import ROOT, strict_json


@pytest.mark.real
@pytest.mark.timeout(900)
def test_a_real_judge_is_calibrated_on_answers_known_by_construction(real_model, tmp_path):
    script = ROOT / "benchmarks" / "real_judge.py"
    command = [sys.executable, script, real_model, "smol", tmp_path, "10", "2"]
    results = strict_json(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    trials, calibration, study = results["trials"], results["calibration"], results["study"]
    assert trials["attempted"] == 10 and trials["valid"] >= 5
    assert sum(calibration["confusion"].values()) == trials["valid"]
    assert (calibration["corrected_failure_rate"] is None) == bool(calibration["refused"])
    assert study["judgings"]["made"] == study["usage"]["requests"] == 20
    assert study["usage"]["output_tokens"] > 20
