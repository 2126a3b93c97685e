"""Keys that are worked out from an event, such as the hashes of its text, as an index to the events.

Like a profile they are derived, and named by their definition. Whoever needs them brings them up to date.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from riskweave.tables.rows import Rows


@dataclass(frozen=True)
class Derived:
    name: str  # changes whenever `keys` would give other keys
    keys: Callable[[Rows], tuple[np.ndarray, np.ndarray]] = field(repr=False)  # positions of events, and their keys


Column = str | Derived
