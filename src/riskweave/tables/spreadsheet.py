"""Keeps text in a CSV file from running as a spreadsheet formula, reversibly.

A cell that could start a formula gets a leading apostrophe. So does one that only has apostrophes before such
a start, which makes the mapping one to one. A plain negative number is no formula, and stays as it is.
"""

import polars as pl

_RISKY = r"^'*[=+\-@\t\r]"
_NEGATIVE = r"^-[0-9]+(?:\.[0-9]+)?$"


def protect(text: pl.Series) -> pl.Series:
    risky = _risky(text)
    if not risky.any():
        return text
    return pl.select(pl.when(risky).then("'" + text).otherwise(text).alias(text.name)).to_series()


def restore(text: pl.Series) -> pl.Series:
    """Undo `protect`. A column with a bare formula start was never protected, and is left alone."""
    marked = text.str.starts_with("'")
    if not marked.any():
        return text
    risky = _risky(text)
    if (risky & ~marked).any():
        return text
    return pl.select(pl.when(risky).then(text.str.slice(1)).otherwise(text).alias(text.name)).to_series()


def _risky(text: pl.Series) -> pl.Series:
    return text.str.contains(_RISKY) & ~text.str.contains(_NEGATIVE)
