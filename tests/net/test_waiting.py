import time
from email.utils import formatdate

import pytest

from failrate.net.waiting import WaitBudget, pause


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "9"}, 1.5),
        ({"retry-after-ms": "soon", "retry-after": "2.5"}, 2.5),
        ({"retry-after": "120"}, 120),
    ],
)
def test_the_servers_advice_is_followed(headers, seconds):
    assert pause(0, headers) == pytest.approx(seconds)


def test_advice_may_be_a_date(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_700_000_000)
    assert pause(0, {"retry-after": formatdate(1_700_000_030, usegmt=True)}) == 30


@pytest.mark.parametrize("advice", ["-5", "inf", "nan", "1e9", "tomorrow", "", "1 Jan 99999 0:0"])
def test_absurd_advice_gives_way_to_the_back_off(advice):
    assert 0.4 <= pause(0, {"retry-after": advice}) <= 0.5


def test_the_back_off_doubles_up_to_eight_seconds():
    for attempt, most in [(0, 0.5), (1, 1), (3, 4), (4, 8), (5000, 8)]:
        assert 0.8 * most <= pause(attempt, {}) <= most


def waits(headers, served):
    budget = WaitBudget(0)
    return next(n for n in range(1000) if budget.next_pause(headers, served(n)) is None)


def test_a_request_waits_longer_while_others_get_through_but_not_for_ever():
    assert waits({}, served=lambda n: 0) == 6
    assert waits({}, served=lambda n: n) == 100
    assert waits({"retry-after": "100"}, served=lambda n: n) == 6
