"""The misspellings with which authors slip past text filters, for augmentation and as an attack (section 4.6)."""

import re

import numpy as np

from riskweave.families.social.text import NAME, URL

_HAN = "\u3400-\u9fff"
_UNIT = re.compile(rf"{URL.pattern}|{NAME.pattern}|(?P<word>[{_HAN}]|[^\W{_HAN}]+)")
_KEYBOARD = ("1234567890", "qwertyuiop", "asdfghjkl", "zxcvbnm")
_BESIDE = {key: row[max(at - 1, 0) : at] + row[at + 1 : at + 2] for row in _KEYBOARD for at, key in enumerate(row)}
_PUNCTUATION = ".-_*~'|/"
# fmt: off
_DISGUISES = {
    "a": "\u0430@4", "b": "\u044c8", "c": "\u0441(", "e": "\u04353", "g": "\u02619", "i": "\u04561!", "k": "\u043a",
    "l": "1|", "m": "\u043c", "n": "\u03b7", "o": "\u043e0", "p": "\u0440", "s": "\u0455$5", "t": "\u04427",
    "u": "\u03c5\u00fc", "x": "\u0445", "y": "\u0443", "0": "O", "1": "l", "5": "S",
}
# fmt: on


def perturb(texts: list[str], ratio: float, random: np.random.Generator) -> list[str]:
    """Damage `ratio` of each text's words, a Chinese character counting as one.

    Each gets a typo, a swap, a look-alike, inserted punctuation or a deletion. Links and @names are spared, since
    they must still work.
    """
    if not 0 <= ratio <= 1:
        raise ValueError(f"ratio is {ratio}, and must be from 0 to 1.")
    return [_perturbed(text, ratio, random) for text in texts]


def _perturbed(text: str, ratio: float, random: np.random.Generator) -> str:
    words = [match.span() for match in _UNIT.finditer(text) if match["word"]]
    # Rounding at random keeps the share right for short texts too.
    chosen = random.permutation(len(words))[: int(ratio * len(words) + random.random())]
    characters = list(text)
    for word, (edit, place, pick) in zip(chosen, random.integers(1 << 30, size=(len(chosen), 3)).tolist(), strict=True):
        start, end = words[word]
        at = start + place % (end - start)
        match edit % 5:
            case 0:
                characters[at] = _typo(text[at], pick)
            case 1 if (other := _partner(text, at, start, end)) is not None:
                characters[at], characters[other] = characters[other], characters[at]
            case 2:
                at = next((i for i in (*range(at, end), *range(start, at)) if text[i].lower() in _DISGUISES), at)
                options = _DISGUISES.get(text[at].lower())
                characters[at] = options[pick % len(options)] if options else _typo(text[at], pick)
            case 3:
                characters[at] += _PUNCTUATION[pick % len(_PUNCTUATION)]
            case _:
                characters[at] = ""
    return "".join(characters)


def _partner(text: str, at: int, start: int, end: int) -> int | None:
    """A different character to swap with: the next or last of the word, or of the run of Chinese."""
    for other in (at + 1, at - 1):
        if 0 <= other < len(text) and text[other] != text[at] and (start <= other < end or _is_han(text[other])):
            return other
    return None


def _is_han(character: str) -> bool:
    return _HAN[0] <= character <= _HAN[-1]


def _typo(character: str, pick: int) -> str:
    """The next key; for Chinese a near code point, which mostly shares the radical; otherwise a mask."""
    if _is_han(character):
        step = 1 + pick % 8
        return chr(ord(character) + (step if _is_han(chr(ord(character) + step)) else -step))
    options = _BESIDE.get(character.lower(), "*")
    return options[pick % len(options)]
