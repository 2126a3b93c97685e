"""Amounts in one currency."""

from dataclasses import dataclass

import numpy as np

from riskweave.errors import InvalidInput
from riskweave.families.base import Pin
from riskweave.tables.rows import Rows, numbered, positions


@dataclass(frozen=True)
class Money:
    currency: str | None  # None where the training data named none
    rates: tuple[tuple[str, float], ...]

    def amounts(self, payments: Rows) -> np.ndarray:
        """A payment that names no currency is in the model's. One that has no rate is masked."""
        if self.currency is None:
            return payments["amount"]
        rates = {**dict(self.rates), self.currency: 1.0}
        named = numbered(payments["currency"])
        rate = np.array([*(rates.get(code, np.nan) for code in named), 1.0])
        return payments["amount"] * rate[positions(payments["currency"], named)]

    def admit(self, payments: Rows, pin: Pin) -> None:
        """Refuse a currency that has no rate. A model that knows no currency takes the first one it meets."""
        for code in numbered(payments["currency"]):
            currency = self.currency or pin("currency", code)
            if code != currency and code not in dict(self.rates):
                at = int(np.argmax(payments["currency"] == code))
                raise InvalidInput(
                    f"transactions, id {payments['id'][at]!r}: currency {code[:40]!r} cannot be added to {currency}. "
                    f"Convert the amount, or train with `currency: {currency}` and a rate for it under `rates`."
                )


def log_amount(amounts: np.ndarray) -> np.ndarray:
    """Refunds keep their sign."""
    return np.sign(amounts) * np.log1p(np.abs(amounts))
