"""Four labelled social platforms: ordinary talk, three kinds of manipulation, and the honest lookalikes of each."""

from riskweave.families.social.simulate.drifts import DRIFTS
from riskweave.families.social.simulate.platform import simulate

__all__ = ["DRIFTS", "simulate"]
