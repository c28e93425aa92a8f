import subprocess
import sys

import pytest
from statsmodels.stats.proportion import proportion_confint

from failrate.stats.intervals import clopper_pearson


@pytest.mark.parametrize("alpha", [0.05, 0.10])
@pytest.mark.parametrize(
    ("successes", "trials"), [(0, 1), (0, 20), (3, 50), (88, 100), (20, 20), (999_990, 10**6)]
)
def test_clopper_pearson_agrees_with_statsmodels(successes, trials, alpha):
    expected = proportion_confint(successes, trials, alpha=alpha, method="beta")
    assert clopper_pearson(successes, trials, alpha) == pytest.approx(expected, abs=1e-10)


def test_an_interval_keeps_its_width_when_nothing_failed():
    assert 0.16 < clopper_pearson(0, 20)[1] < 0.17
    assert clopper_pearson(0, 2000)[1] == pytest.approx(0.002, abs=0.0002)


def test_no_trials_say_nothing():
    assert clopper_pearson(0, 0) == (0, 1)


@pytest.mark.parametrize("arguments", [(-1, 5), (6, 5), (float("nan"), 5), (1, 5, 0), (1, 5, 1)])
def test_impossible_arguments_are_refused(arguments):
    with pytest.raises(ValueError, match="must lie between"):
        clopper_pearson(*arguments)


def test_importing_the_statistics_loads_neither_numpy_nor_scipy():
    program = (
        "import importlib, pkgutil, sys, failrate.stats as stats\n"
        "for module in pkgutil.iter_modules(stats.__path__):\n"
        "    importlib.import_module(f'failrate.stats.{module.name}')\n"
        "assert not {'numpy', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
