"""Cleaning of a post's text, and the keys under which posts that say or cite the same thing meet.

Keys are stored, so they depend only on this file and on XXH3, whose output is frozen.
"""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
from numba import njit
from xxhash import xxh3_64_intdigest

TEXT, NEAR, LINK, TAG, MENTION = range(5)
KINDS = ("text", "near", "link", "tag", "mention")

MAX_CHARACTERS = 2000
LINK_MARK, NAME_MARK = "§", "@"
WIDE_FROM = 0x2190
"""From this code point on come symbols, emoji and Chinese, where one character says as much as a short word."""

_BANDS, _BAND_ROWS = 4, 3
_SHINGLE_WIDTH = 4
_FEWEST_SHINGLES = 16
_MOST_LINKS, _MOST_TAGS, _MOST_MENTIONS = 2, 3, 2
_HASH_BITS = 59

URL = re.compile(r"(?ai:https?://|www\.|\bt\.(?:me|cn|co)/|\bbit\.ly/)[!#-;=?-~]+")
NAME = re.compile(r"@(?<![A-Za-z0-9_]@)(\w[\w-]{0,63})")
_TAG = re.compile(r"#([^\x00-\x7f\W][^#\s]{0,30})#|[#$](?<![A-Za-z0-9_][#$])([A-Za-z]\w{0,39}|[^\W\d_]{2,40})")
_SCHEME = re.compile(r"(?i)^(?:https?://)?(?:www\.)?")
_TRACKING = re.compile(r"(?:utm_\w+|fbclid|gclid)=")
_REPEAT = re.compile(r"(.)\1\1+")

# fmt: off
_LOOK_ALIKES = {
    "a": "\u0430\u03b1\u0251\u1d00", "b": "\u0432\u044c\u03b2\u0299", "c": "\u0441\u1d04", "d": "\u0501\u1d05",
    "e": "\u0435\u03b5\u1d07", "g": "\u0261\u0262", "h": "\u043d\u04bb\u0397\u029c", "i": "\u0456\u03b9\u0131\u026a",
    "j": "\u0458\u1d0a", "k": "\u043a\u03ba\u1d0b", "l": "\u04cf\u029f\u0142", "m": "\u043c\u039c\u1d0d",
    "n": "\u03b7\u039d\u0274", "o": "\u043e\u03bf\u1d0f\u00f8", "p": "\u0440\u03c1\u1d18", "q": "\u051b",
    "r": "\u0280", "s": "\u0455\ua731", "t": "\u0442\u03c4\u1d1b", "u": "\u03c5\u03bc\u1d1c", "v": "\u03bd\u1d20",
    "w": "\u051d\u03c9\u1d21", "x": "\u0445\u03c7", "y": "\u0443\u03a5\u028f", "z": "\u03b6\u1d22",
}
# fmt: on
_LATIN = {other: letter for letter, others in _LOOK_ALIKES.items() for other in others}
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f\xad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164"
    "\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e01ef]+"
)


class _Folding(dict[int, str]):
    """A `str.translate` table to lower case with no accents or look-alikes, filled as characters are met."""

    def __missing__(self, point: int) -> str:
        parts = unicodedata.normalize("NFD", chr(point))
        bare = unicodedata.normalize("NFC", "".join(part for part in parts if not "\u0300" <= part <= "\u036f"))
        self[point] = folded = "".join(_LATIN.get(part, part) for part in _LATIN.get(bare, bare).casefold())
        return folded


_FOLDING = _Folding()


@dataclass(frozen=True)
class Keys:
    """One entry for each distinct key of each text, ordered by row and then by kind."""

    row: np.ndarray
    key: np.ndarray
    kind: np.ndarray


def clean(text: str) -> str:
    """The start of a text with its disguises undone, and a mark in place of each link and @name."""
    return _folded(NAME.sub(NAME_MARK, _split_links(_visible(text))[0]))


def mentions_of(text: str) -> list[str]:
    """The distinct @names of a text, in order and in their own case, without the @."""
    return list(dict.fromkeys(NAME.findall(_split_links(_visible(text))[0])))


def keys_of(texts: list[str]) -> Keys:
    """Up to 12 keys for each text. A text of only links and names has no TEXT key, and a short one no NEAR key."""
    found = {text: _keys(text) for text in dict.fromkeys(texts)}
    key = np.array([key for text in texts for key in found[text]], np.int64)
    row = np.repeat(np.arange(len(texts), dtype=np.int64), [len(found[text]) for text in texts])
    return Keys(row, key, (key >> _HASH_BITS) - 1)


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def _visible(text: str) -> str:
    # Cut twice, since NFKC can turn one character into eighteen.
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text[:MAX_CHARACTERS]))[:MAX_CHARACTERS]


def _split_links(text: str) -> tuple[str, list[str]]:
    links = URL.findall(text) if "/" in text or "www." in text.lower() else []
    return (URL.sub(LINK_MARK, text) if links else text), links


def _folded(text: str) -> str:
    lowered = text.lower() if text.isascii() else text.translate(_FOLDING)
    return _REPEAT.sub(lambda run: run[0] if run[1].isdigit() else run[0][:2], " ".join(lowered.split()))


def _address(link: str) -> str:
    """What a link points at. The path keeps its case, which is all that tells shortened links apart."""
    place, _, query = _SCHEME.sub("", link).partition("#")[0].rstrip(".,;:!?)]}'*").partition("?")
    host, _, path = place.partition("/")
    kept = "&".join(part for part in query.split("&") if not _TRACKING.match(part))
    return f"{host.lower()}/{path.rstrip('/')}?{kept}"


def _keys(text: str) -> list[int]:
    unlinked, links = _split_links(_visible(text))
    names = NAME.findall(unlinked)
    tags = _TAG.findall(unlinked) if "#" in unlinked or "$" in unlinked else []
    cleaned = _folded(NAME.sub(NAME_MARK, unlinked) if names else unlinked)
    keys = []
    if cleaned.strip(f" {LINK_MARK}{NAME_MARK}"):
        keys += _hashed(TEXT, [cleaned], 1)
        keys += [_key(NEAR, band) for band in _bands(code_points(cleaned)).tolist()]
    if links:
        keys += _hashed(LINK, [_address(link) for link in links], _MOST_LINKS)
    if tags:
        keys += _hashed(TAG, [(topic or word).translate(_FOLDING) for topic, word in tags], _MOST_TAGS)
    if names:
        keys += _hashed(MENTION, [name.casefold() for name in names], _MOST_MENTIONS)
    return keys


def _hashed(kind: int, values: list[str], most: int) -> list[int]:
    return [_key(kind, xxh3_64_intdigest(value.encode())) for value in list(dict.fromkeys(values))[:most]]


def _key(kind: int, digest: int) -> int:
    return (kind + 1) << _HASH_BITS | digest >> (64 - _HASH_BITS)


@njit(cache=True, inline="always")
def _mix(value: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@njit(cache=True)
def _bands(points: np.ndarray) -> np.ndarray:
    """MinHash bands over shingles of four letters or two wide characters, skipping spaces and punctuation."""
    letters = np.empty(len(points), np.uint64)
    size = 0
    for point in points:
        if 48 <= point <= 57 or 97 <= point <= 122 or 0xC0 <= point < 0x2000 or point > 0x303F:
            letters[size] = point
            size += 1
    least = np.full(_BANDS * _BAND_ROWS, np.uint64(0xFFFFFFFFFFFFFFFF))
    shingles = 0
    for start in range(size):
        shingle, width, end = np.uint64(0), 0, start
        while width < _SHINGLE_WIDTH and end < size:
            shingle = _mix(shingle + letters[end])
            width += 2 if letters[end] >= WIDE_FROM else 1
            end += 1
        if width >= _SHINGLE_WIDTH:
            shingles += 1
            for row in range(len(least)):
                least[row] = min(least[row], _mix(shingle + np.uint64(row)))
    bands = np.zeros(_BANDS if shingles >= _FEWEST_SHINGLES else 0, np.uint64)
    for row in range(len(bands) * _BAND_ROWS):
        bands[row // _BAND_ROWS] = _mix(bands[row // _BAND_ROWS] + least[row])
    return bands
