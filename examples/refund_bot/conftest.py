import random

import pytest
from bot import CORRECT, FAULTY, RefundBot

import failrate


def pytest_addoption(parser):
    parser.addoption("--build", action="append", choices=CORRECT + FAULTY, help="Repeatable.")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("build", metafunc.config.getoption("build") or CORRECT)


@pytest.fixture
def ledger():
    """What has been paid out. It is new for each trial."""
    return []


@pytest.fixture
def bot(build, ledger):
    return RefundBot(build, ledger, random.Random(failrate.current_trial().seed))
