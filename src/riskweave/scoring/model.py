"""A loaded bundle: inputs to logits, and each signal's contribution to them."""

from dataclasses import dataclass

import numpy as np

from riskweave.errors import RiskweaveError
from riskweave.families.base import NETWORK
from riskweave.registry.bundle import TREES, TYPICAL, Bundle
from riskweave.scoring.runtime import OnnxRuntime
from riskweave.scoring.trees import Forest, Walker

_QUIET_CANDIDATES = 3


@dataclass(frozen=True)
class Logits:
    members: dict[str, np.ndarray]
    raw: np.ndarray  # their blend, before calibration
    tree_shares: np.ndarray


class Model:
    def __init__(self, bundle: Bundle, version: str = "") -> None:
        self.bundle, self.version = bundle, version
        self.manifest, self.family, self.layout = bundle.manifest, bundle.family, bundle.manifest.layout
        self._runtime = OnnxRuntime(bundle)
        self.featurizer = self.family.featurizer(bundle.config, bundle.schema, self._runtime)
        if self.featurizer.layout.columns != self.layout.columns:
            raise RiskweaveError(f"{bundle.folder}: this release does not compute the inputs that the model reads.")
        forest = Forest(**bundle.arrays(TREES))
        self._signal_of = np.array(self.layout.signal_of)
        self._walker = Walker(forest, self._signal_of, len(self.layout.signals))
        self._columns_of = self._signal_of == np.arange(len(self.layout.signals))[:, None]
        typical = bundle.arrays(TYPICAL)
        self.typical_values, self.typical_shown = typical["values"], typical["shown"]
        self._tree_baseline = forest.baseline
        self._network_baseline = float(self._network(self.typical_values[None])[0])
        self.baseline = float(self._blend({"network": self._network_baseline, "trees": self._tree_baseline}))

    def logits(self, values: np.ndarray) -> Logits:
        shares = self._walker.shares(values)
        members = {"network": self._network(values), "trees": self._tree_baseline + shares.sum(axis=1)}
        return Logits(members, np.asarray(self._blend(members)), shares)

    def scores(self, level: str, raw: np.ndarray) -> np.ndarray:
        return self.manifest.scales[level].calibration.probability(raw)

    def contributions(self, level: str, values: np.ndarray, logits: Logits, thorough: np.ndarray) -> np.ndarray:
        """(rows, signals), in calibrated logits.

        The network's part is the mean of what a signal adds to a typical event and what the event loses
        without it. In `thorough` rows every signal is tried, and the contributions add up to the score's
        distance from the baseline. In the others only the trees' strongest are tried; the rest are NaN.
        """
        tried = np.repeat(thorough[:, None], len(self.layout.signals), axis=1)
        leaning = np.sign(logits.raw - self.baseline)[:, None] * logits.tree_shares
        np.put_along_axis(tried, np.argsort(-leaning, axis=1, kind="stable")[:, :_QUIET_CANDIDATES], True, axis=1)
        network = np.zeros(tried.shape)
        gap = logits.members["network"] - self._network_baseline
        if self.manifest.blend["network"]:
            rows, signals = np.nonzero(tried)
            for start in range(0, len(rows), 4096):
                row, signal = rows[start : start + 4096], signals[start : start + 4096]
                own, columns = values[row], self._columns_of[signal]
                variants = [
                    np.where(columns, own, self.typical_values),
                    np.where(columns, self.typical_values, own),
                ]
                alone, without = np.split(self._network(np.concatenate(variants)), 2)
                network[row, signal] = (gap[row] + alone - without) / 2
            size = np.abs(network) + 1e-12
            rest = (gap - network.sum(axis=1)) * thorough
            network += size * (rest / size.sum(axis=1))[:, None]
        calibration = self.manifest.scales[level].calibration
        distance = logits.raw - self.baseline
        distance[np.abs(distance) < 1e-9] = 1e-9
        slope = (calibration.logit(self.baseline + distance) - calibration.logit(self.baseline)) / distance
        blended = self._blend({"network": network, "trees": logits.tree_shares})
        return np.where(tried, blended * slope[:, None], np.nan)

    def _network(self, values: np.ndarray) -> np.ndarray:
        return self._runtime.run(NETWORK, {"values": values})[0].astype(np.float64)

    def _blend(self, members: dict) -> np.ndarray | float:
        return sum(weight * members[name] for name, weight in self.manifest.blend.items())
