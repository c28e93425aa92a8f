"""Write a prompt of a chosen length in tokens, with one fact planted in it."""

from __future__ import annotations

import random
from dataclasses import dataclass

LONGEST = 2**24
"""The largest window, in tokens. More is a typo, and its prompts would fill the memory."""
POSITIONS = {"start": 0.0, "middle": 0.5, "end": 1.0}

# The lists' lengths share no factor, so sentences vary while their mean size soon settles.
_WHO = ("The baker", "A farmer", "The driver", "A teacher", "The doctor", "A painter", "The pilot")
_DID = ("walked past", "looked at", "talked about", "waited near", "thought of")
_WHAT = ("the old mill", "the long road", "the town hall", "the green hill")
_WHEN = ("that morning", "after lunch", "last spring")
_DOORS = ("cellar", "garage", "library", "kitchen", "office", "garden", "tower", "studio")

_CHARACTERS_A_TOKEN = 4
_DOUBT_SENTENCES = 0.4
_DOUBT_SHARE = 0.01


@dataclass(frozen=True)
class Haystack:
    prompt: str
    number: str
    sentences: int

    def recalled_in(self, reply: str) -> bool:
        """Other words may surround the number: this measures memory, not obedience."""
        return self.number in reply.replace(",", "").replace(" ", "")


def plant(sentences: int, position: str, chance: random.Random) -> Haystack:
    """Hide a fresh number among filler. The filler starts anywhere, to defeat prompt caches."""
    door, number = chance.choice(_DOORS), str(chance.randrange(100_000, 1_000_000))
    first = chance.randrange(1000)
    notes = [_filler(first + index) for index in range(sentences)]
    # Not "the code": a small model that is asked for one may write a program.
    subject = f"secret number for the {door}"
    notes.insert(round(sentences * POSITIONS[position]), f"The {subject} is {number}.")
    question = f"According to the text above, what is the {subject}? Answer briefly."
    return Haystack(f"{' '.join(notes)}\n\n{question}", number, sentences)


def _filler(index: int) -> str:
    return " ".join(words[index % len(words)] for words in (_WHO, _DID, _WHAT, _WHEN)) + "."


@dataclass(frozen=True)
class Ruler:
    """Predicts a prompt's tokens from its filler, since the server's tokeniser is unknown."""

    bare: float
    """Tokens with no filler: the fact, the question and the server's chat template."""
    each: float
    basis: int = 0
    """How many sentences the server counted. With 0, the ruler goes by characters."""

    @classmethod
    def estimated(cls) -> Ruler:
        empty, full = (len(plant(count, "end", random.Random(0)).prompt) for count in (0, 420))
        return cls(empty / _CHARACTERS_A_TOKEN, (full - empty) / 420 / _CHARACTERS_A_TOKEN)

    @classmethod
    def fitted(cls, bare: float | None, sentences: int, tokens: int | None) -> Ruler:
        """From two counts. A server whose count doesn't grow with the prompt isn't counting."""
        if bare is None or tokens is None or not sentences or tokens - bare < sentences:
            return cls.estimated()
        return cls(bare, (tokens - bare) / sentences, sentences)

    def tokens(self, sentences: int) -> float:
        return self.bare + self.each * sentences

    def doubt(self, sentences: float) -> float:
        """How many tokens a prediction may be out by. It grows with the leap from the basis."""
        leap = sentences / self.basis if self.basis else 0
        return self.each * (_DOUBT_SENTENCES * (1 + leap) + _DOUBT_SHARE * sentences)

    def sentences(self, tokens: float) -> int:
        """As many as surely fit, since one token too many is refused."""
        likely = max(0, (tokens - self.bare) / self.each)
        return max(0, int(likely - self.doubt(likely) / self.each))
