"""The keys under which the plugin's modules share values in pytest's stash."""

from __future__ import annotations

import pytest

SEED = pytest.StashKey[int]()
ERRORS = pytest.StashKey[dict[str, BaseException]]()
"""What each phase of the trial under way raised, before xfail can turn it into a skip."""
