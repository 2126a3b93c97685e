"""A loaded bundle: inputs to logits, and each signal's contribution to them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskweave.errors import RiskweaveError
from riskweave.families.base import NETWORK
from riskweave.features.linear import Linear
from riskweave.registry.bundle import LINEAR, TREES, TYPICAL, Bundle
from riskweave.scoring.runtime import OnnxRuntime
from riskweave.scoring.trees import Forest, Walker

_QUIET_CANDIDATES = 3


@dataclass(frozen=True)
class Logits:
    members: dict[str, np.ndarray]
    shares: dict[str, np.ndarray]  # (rows, signals), of the members that are sums over signals
    raw: np.ndarray  # the blend, before calibration
    baseline: float


class Model:
    def __init__(self, bundle: Bundle, version: str = "") -> None:
        self.bundle, self.version = bundle, version
        self.manifest, self.family, self.layout = bundle.manifest, bundle.family, bundle.manifest.layout
        self.clock = self.family.clock(bundle.config)
        self._runtime = OnnxRuntime(bundle)
        self.featurizer = self.family.featurizer(bundle.config, bundle.schema, self._runtime)
        if self.featurizer.layout.columns != self.layout.columns:
            raise RiskweaveError(f"{bundle.folder}: this release does not compute the inputs that the model reads.")
        forest, signal_of = Forest(**bundle.arrays(TREES)), np.array(self.layout.signal_of)
        self._walker = Walker(forest, signal_of, len(self.layout.signals))
        self._columns_of = signal_of == np.arange(len(self.layout.signals))[:, None]
        typical = bundle.arrays(TYPICAL)
        self.typical_values, self.typical_shown = typical["values"], typical["shown"]
        self._baselines = {"network": float(self._network(self.typical_values[None])[0]), "trees": forest.baseline}
        self._linear = Linear(**bundle.arrays(LINEAR)) if "linear" in self.manifest.blend else None
        if self._linear:
            self._typical_parts = self._linear.parts(self.typical_values[None])
            self._baselines["linear"] = float(self._linear.bias[0] + self._typical_parts.sum())

    def blend(self, view: str) -> dict[str, float]:
        return self.manifest.scales[view].blend or self.manifest.blend

    def logits(self, view: str, values: np.ndarray) -> Logits:
        shares = {"trees": self._walker.shares(values)}
        if self._linear:
            parts = self._linear.parts(values) - self._typical_parts
            shares["linear"] = parts @ self._columns_of[:, : parts.shape[1]].T
        members = {"network": self._network(values)}
        members |= {name: self._baselines[name] + share.sum(axis=1) for name, share in shares.items()}
        return Logits(members, shares, self._blended(view, members), self._blended(view, self._baselines))

    def scores(self, view: str, raw: np.ndarray) -> np.ndarray:
        return self.manifest.scales[view].calibration.probability(raw)

    def contributions(
        self, view: str, values: np.ndarray, logits: Logits, thorough: np.ndarray, worded: np.ndarray | bool = True
    ) -> np.ndarray:
        """(rows, signals), in calibrated logits.

        The network's part is the mean of what a signal adds to a typical event and what the event loses
        without it. In `thorough` rows every signal is tried, and the contributions add up to the score's
        distance from the baseline. In the others only the other members' strongest `worded` signals are tried;
        the rest are NaN.
        """
        distance = logits.raw - logits.baseline
        tried = np.repeat(thorough[:, None], len(self.layout.signals), axis=1)
        leaning = np.where(worded, np.sign(distance)[:, None] * sum(logits.shares.values()), -np.inf)
        np.put_along_axis(tried, np.argsort(-leaning, axis=1, kind="stable")[:, :_QUIET_CANDIDATES], True, axis=1)
        network = np.zeros(tried.shape)
        gap = logits.members["network"] - self._baselines["network"]
        if self.blend(view)["network"]:
            rows, signals = np.nonzero(tried)
            for start in range(0, len(rows), 4096):
                row, signal = rows[start : start + 4096], signals[start : start + 4096]
                own, columns = values[row], self._columns_of[signal]
                variants = [np.where(columns, own, self.typical_values), np.where(columns, self.typical_values, own)]
                alone, without = np.split(self._network(np.concatenate(variants)), 2)
                network[row, signal] = (gap[row] + alone - without) / 2
            size = np.abs(network) + 1e-12
            rest = (gap - network.sum(axis=1)) * thorough
            network += size * (rest / size.sum(axis=1))[:, None]
        calibration = self.manifest.scales[view].calibration
        distance[np.abs(distance) < 1e-9] = 1e-9
        slope = (calibration.logit(logits.baseline + distance) - calibration.logit(logits.baseline)) / distance
        return np.where(tried, self._blended(view, {"network": network, **logits.shares}) * slope[:, None], np.nan)

    def _network(self, values: np.ndarray) -> np.ndarray:
        return self._runtime.run(NETWORK, {"values": values})[0].astype(np.float64)

    def _blended(self, view: str, members: Mapping[str, Any]) -> Any:
        return sum(weight * members[name] for name, weight in self.blend(view).items())
