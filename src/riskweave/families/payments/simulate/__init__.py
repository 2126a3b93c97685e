"""A labelled payments platform: ordinary life, four kinds of fraud, and the honest lookalikes of each."""

from riskweave.families.payments.simulate.drifts import DRIFTS
from riskweave.families.payments.simulate.platform import simulate

__all__ = ["DRIFTS", "simulate"]
