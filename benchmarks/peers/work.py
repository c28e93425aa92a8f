"""The work that every harness is given: the cases, the concurrency and the systems."""

import random

CASES = {f"case-{number}": f"Question {number}" for number in range(200)}
CONCURRENCY = 64


async def echo(question):
    return question


async def flaky(question):
    return "No idea" if random.random() < 0.1 else question


async def verbose(question):
    return f"{question} {random.randbytes(50_000).hex()}"
