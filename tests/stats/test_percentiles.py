from array import array

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate.stats.percentiles import percentiles

SHARES = [0, 0.5, 0.95, 1]


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=50))
def test_percentiles_agree_with_numpy(values):
    assert percentiles(values, SHARES) == pytest.approx(np.quantile(values, SHARES), abs=1e-6)


def test_a_large_array_gives_plain_floats():
    found = percentiles(array("d", range(200_000, -1, -1)), SHARES)
    assert found == [0, 100_000, 190_000, 200_000]
    assert {type(value) for value in found} == {float}
