"""Hashed character n-grams of cleaned text, and each word's share of a linear score over them."""

import re
from dataclasses import dataclass

import numpy as np
from numba import njit

from riskweave.families.social.text import MAX_CHARACTERS, NAME, URL, WIDE_FROM, clean, code_points

_WIDEST = 5
"""An n-gram is at most this wide, a wide character counting two: five letters, or two Chinese characters."""

_HAN = "\u3400-\u9fff"
_WORD = re.compile(rf"{URL.pattern}|{NAME.pattern}|[{_HAN}]{{1,6}}|[#$]?[^\W{_HAN}]+|[^\w\s@#$]+|\S")


@dataclass(frozen=True)
class Grams:
    """A CSR matrix of texts by buckets. A row names each bucket once, in order of first appearance."""

    indptr: np.ndarray
    indices: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True)
class WordSpan:
    """A word as its author wrote it, `text[start:end]`, and what it adds to the score."""

    word: str
    start: int
    end: int
    share: float


def ngrams(texts: list[str], buckets: int) -> Grams:
    """Count the n-grams of each cleaned text. An empty text has an empty row."""
    if not 0 < buckets < 2**31:
        raise ValueError(f"buckets is {buckets}, and must be from 1 to 2**31 - 1.")
    padded = {text: _padded(text) for text in dict.fromkeys(texts)}
    rows = [padded[text] for text in texts]
    bounds = np.cumsum([0, *map(len, rows)])
    return Grams(*_count(code_points("".join(rows)), bounds, buckets))


def word_spans(text: str, weights: np.ndarray, values: np.ndarray | None = None) -> list[WordSpan]:
    """Split the score `values @ weights[indices]` among a text's words, or for Chinese its short phrases.

    `weights` has one entry a bucket. `values` is the text's row of `ngrams` as the model scales it, sorted by
    bucket; by default the counts. A bucket's part goes equally to its occurrences, and theirs to their characters,
    so the shares add up.
    """
    padded = _padded(text)
    words = list(_WORD.finditer(text[:MAX_CHARACTERS]))
    if not padded or not words:
        return []
    grams = ngrams([text], len(weights))
    order = np.argsort(grams.indices)
    buckets = grams.indices[order]
    parts = weights[buckets] * (1.0 if values is None else values / grams.counts[order])
    points = code_points(padded)
    found = np.empty((_WIDEST * len(points), 3), np.int64)
    bucket, start, end = found[: _occurrences(points, len(weights), found)].T
    part = parts[np.searchsorted(buckets, bucket)]

    inked = points != ord(" ")
    ink = np.concatenate([[0], np.cumsum(inked)])
    each = part / (ink[end] - ink[start])
    steps = np.bincount(start, each, len(ink)) - np.bincount(end, each, len(ink))
    before = np.concatenate([[0.0], np.cumsum(np.cumsum(steps)[:-1][inked])])
    edges = _edges([clean(word[0]).replace(" ", "") for word in words], padded.replace(" ", ""))
    shares = np.diff(before[edges]).tolist()
    return [WordSpan(word[0], *word.span(), share) for word, share in zip(words, shares, strict=True)]


def _padded(text: str) -> str:
    cleaned = clean(text)
    return f" {cleaned} " if cleaned else ""


def _edges(words: list[str], whole: str) -> list[int]:
    """Where each cleaned word starts in the cleaned text, which has lost any repeat that ran across two words."""
    edges = [0]
    for word in words:
        at = edges[-1]
        for character in word:
            at += whole.startswith(character, at)
        edges.append(at)
    return [*edges[:-1], len(whole)]


@njit(cache=True)
def _occurrences(points: np.ndarray, buckets: int, found: np.ndarray) -> int:
    """Write the bucket, start and end of every n-gram to `found`, and return how many there are."""
    size = 0
    for start in range(len(points)):
        state, width = np.uint64(0xCBF29CE484222325), 0
        for end in range(start, len(points)):
            point = points[end]
            width += 2 if point >= WIDE_FROM else 1
            if width > _WIDEST:
                break
            state = (state ^ np.uint64(point)) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(29)
            if end > start or point != 32:
                found[size, 0] = ((state >> np.uint64(32)) * np.uint64(buckets)) >> np.uint64(32)
                found[size, 1], found[size, 2] = start, end + 1
                size += 1
    return size


@njit(cache=True)
def _count(points: np.ndarray, bounds: np.ndarray, buckets: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    most = _WIDEST * np.diff(bounds).max() if len(bounds) > 1 else 0
    found = np.empty((most, 3), np.int64)
    slots = 1
    while slots < 2 * most:
        slots *= 2
    # Open addressing from bucket to entry. An entry from before the row's first marks a free slot, so none is cleared.
    entry_at = np.full(slots, -1, np.int64)
    indptr = np.zeros(len(bounds), np.int64)
    indices = np.empty(_WIDEST * len(points), np.int32)
    counts = np.empty(_WIDEST * len(points), np.float32)
    size = 0
    for row in range(len(bounds) - 1):
        for gram in range(_occurrences(points[bounds[row] : bounds[row + 1]], buckets, found)):
            bucket = found[gram, 0]
            slot = bucket & (slots - 1)
            while entry_at[slot] >= indptr[row] and indices[entry_at[slot]] != bucket:
                slot = (slot + 1) & (slots - 1)
            if entry_at[slot] < indptr[row]:
                entry_at[slot], indices[size], counts[size] = size, bucket, 0
                size += 1
            counts[entry_at[slot]] += 1
        indptr[row + 1] = size
    return indptr, indices[:size], counts[:size]
