import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from failrate.stats.confidence import auroc, brier_score, calibration_bins, calibration_error

tenths = st.lists(st.integers(0, 10).map(lambda n: n / 10), min_size=1, max_size=30)


@given(tenths, tenths)
def test_auroc_is_the_mann_whitney_statistic_scaled(passed, failed):
    u = mannwhitneyu(passed, failed, method="asymptotic").statistic
    assert auroc(passed, failed) == pytest.approx(u / len(passed) / len(failed))


def test_auroc_needs_both_outcomes():
    assert auroc([0.9], []) is None
    assert auroc([], [0.9]) is None


def test_brier_score():
    assert brier_score([0.9, 0.6], [0.8, 0.0]) == pytest.approx((0.01 + 0.16 + 0.64 + 0) / 4)


def test_calibration_error_weights_each_bin_by_its_trials():
    # 0.9 and 1.0 share the top bin: confidence 0.95, success 0.5. The other: 0.3 against 0.
    bins = calibration_bins([0.9, 1.0], [0.9, 1.0, 0.3])
    assert [part.trials for part in bins] == [1, 4]
    assert calibration_error(bins) == pytest.approx((4 * 0.45 + 0.3) / 5)


def test_each_round_confidence_opens_its_own_bin():
    assert len(calibration_bins([n / 10 for n in range(10)], [])) == 10
