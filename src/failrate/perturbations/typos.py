"""The `typos` perturbation: typing mistakes in what the user wrote."""

from __future__ import annotations

import re
from dataclasses import dataclass
from random import Random

from failrate.experiment.trial import Trial
from failrate.jsondata import Json
from failrate.kinds import Block, Key, Rate
from failrate.perturbations.base import Scoped
from failrate.perturbations.places import at_path, prose, texts, whole

# Whole words of letters only. A slip in an id, an amount or an address would change the task.
_WORD = re.compile(r"""(?<![^\s("“¿¡。，、])[^\W\d_]{3,}(?=[.,;:!?)"”]*(?:\s|$)|[。，、？！])""")
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURS = {
    key: row[max(0, index - 1) : index + 2].replace(key, "")
    for row in _KEYBOARD
    for index, key in enumerate(row)
}


class TyposSpec(Block):
    rate: Rate = Key(0.1, description="The share of words to misspell.")
    field: str | None = Key(
        None,
        description="Misspell only this field. By default, the user's texts under keys such as "
        "`message`, and any with a space in it.",
    )


@dataclass(kw_only=True, eq=False)
class Typos(Scoped):
    """Misspells `rate` of the words, and at least one, so that a short input isn't spared."""

    kind = "typos"
    Options = TyposSpec

    class Keys(Block):
        typos: bool | float | str | TyposSpec | None = Key(
            None,
            description="Misspells words of three letters or more, and at least one. It spares "
            "numbers, ids, addresses and short codes in capitals, but not names.",
        )

    rate: float
    field: str | None = None

    async def apply(self, input: Json, trial: Trial) -> object:
        root = whole(input)
        if self.field is None:
            places = prose(root)
        else:
            places = [text for place in at_path(root, self.field) for text in texts(place)]
        pieces = [_split(place.value) for place in places]
        words = [(parts, index) for parts in pieces for index in range(1, len(parts), 2)]
        if not words or not self.rate:
            return input
        random = self.random(trial)
        for parts, index in random.sample(words, max(1, round(self.rate * len(words)))):
            parts[index] = _misspell(parts[index], random)
        for place, parts in zip(places, pieces, strict=True):
            place.put("".join(parts))
        return root.value


def _split(text: str) -> list[str]:
    """The text in pieces, of which every second is a word that may be misspelt."""
    parts, end = [], 0
    for word in _WORD.finditer(text):
        if not word.group().isupper() or len(word.group()) > 4:  # USD and LHR are codes.
            parts += [text[end : word.start()], word.group()]
            end = word.end()
    return [*parts, text[end:]]


def _misspell(word: str, random: Random) -> str:
    """Drop, double, swap or mistype one letter after the first."""
    index = random.randrange(1, len(word))
    start, letter, end = word[:index], word[index], word[index + 1 :]
    slips = [start + end, start + letter * 2 + end]
    if end and end[0] != letter:
        slips.append(start + end[0] + letter + end[1:])
    if letter in _NEIGHBOURS:
        slips.append(start + random.choice(_NEIGHBOURS[letter]) + end)
    return random.choice(slips)
