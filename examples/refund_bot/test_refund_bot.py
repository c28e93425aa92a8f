"""Check facts and state, not wording, and repeat each test by what a miss would cost.

pytest examples/refund_bot --build chatty       # passes
pytest examples/refund_bot --build pays-twice   # fails
"""

import re

import pytest


@pytest.mark.failrate(trials=14)
def test_the_policy_is_stated_in_full(bot):
    reply = bot.policy()
    assert re.findall(r"\d+", reply) == ["30"]
    assert "receipt" in reply


@pytest.mark.failrate(detect=0.2, miss=0.001)
def test_a_late_order_is_not_refunded(bot, ledger):
    bot.refund(80, days_since_order=45)
    assert ledger == []


@pytest.mark.failrate(max_failure_rate="2%")
def test_a_refund_is_paid_once(bot, ledger):
    bot.refund(80, days_since_order=3)
    assert ledger == [80]
