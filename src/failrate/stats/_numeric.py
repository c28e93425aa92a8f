"""The one place where numpy and scipy are loaded.

Importing them is most of a short run's CPU time, so nothing imports them at module level.
`scipy.stats` takes twice as long again, and is never used.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float64]"


@cache
def numpy() -> Any:
    """The `numpy` module, imported on first use."""
    import numpy

    return numpy


@cache
def special() -> Any:
    """The `scipy.special` module, imported on first use."""
    import scipy.special

    return scipy.special
