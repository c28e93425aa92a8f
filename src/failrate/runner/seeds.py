"""The seeds of a run, a variant and a trial. All have 31 bits, which every model API accepts.

Stored runs are resumed with the derived ones, so their formulas must never change.
"""

from __future__ import annotations

import hashlib
import random

from failrate.errors import BadInput


def random_seed(sharded: bool = False) -> int:
    """A seed for a run that was given none. Shards can't each draw their own."""
    if sharded:
        raise BadInput("shards need a common seed.", "Give each of them the same --seed.")
    return random.SystemRandom().getrandbits(31)


def variant_seed(run_seed: int, name: str) -> int:
    """A variant's own seed. A gate's error rate holds only if the two sides draw separately."""
    return _hashed(f"{run_seed}\0variant\0{name}".encode(errors="backslashreplace"))


def trial_seed(run_seed: int, condition_id: str, repeat: int) -> int:
    return _hashed(f"{run_seed}\0{condition_id}\0{repeat}".encode())


def _hashed(key: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(key, digest_size=4).digest()) >> 1
