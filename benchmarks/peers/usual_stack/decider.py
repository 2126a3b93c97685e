"""One whole decision of the peer: profiles, recent events, features, model, reasons and log."""

from dataclasses import astuple
from datetime import datetime
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
import torch
from safetensors.torch import load_model

from peers.usual_stack.features import Past, Payment, payment_features
from peers.usual_stack.storage import ENTITIES, PROFILE, open_database, open_feast, window_start
from riskweave.families.base import NETWORK
from riskweave.families.payments.network.perception import Perception
from riskweave.registry.bundle import Bundle
from riskweave.scoring.decisions import Decision, decide
from riskweave.scoring.model import Model
from riskweave.tables.rows import Rows

_RECENT = {"time": "i8", "other": "O", "amount": "f8", "label": "f8", "known_at": "f8"}


class EagerModel(Model):
    """The network runs in PyTorch. Trees, blend, calibration and reasons are Riskweave's own code."""

    def __init__(self, bundle: Bundle) -> None:
        self._fusion = Perception(bundle.config, bundle.schema, bundle.manifest.layout).fusion.eval()
        load_model(self._fusion, bundle.folder / f"{NETWORK}.safetensors")
        self.passes = 0
        super().__init__(bundle, "peer")
        if not self.passes:
            raise RuntimeError("Model no longer runs its network through `_network`, so the peer would not be eager.")

    @torch.inference_mode()
    def _network(self, values: np.ndarray) -> np.ndarray:
        self.passes += 1
        return self._fusion(torch.from_numpy(values))[0].double().numpy()


class Decider:
    def __init__(self, folder: Path, bundle: Path) -> None:
        torch.set_num_threads(1)  # more only slows tensors this small
        self._model = EagerModel(Bundle.open(bundle))
        self._feast, self._database = open_feast(folder), open_database(folder)
        self._references = {entity: [f"{entity}_profile:{field}" for field in PROFILE] for entity in ENTITIES}

    def decide(self, row: dict) -> Decision:
        if logged := self._database.execute("SELECT body FROM decisions WHERE id = ?", [row["id"]]).fetchone():
            return orjson.loads(logged[0])
        time = round(datetime.fromisoformat(row["time"]).timestamp() * 1e6)
        payment = Payment(row["id"], time, row["account"], row["counterparty"], float(row["amount"]))
        visits = self._database.execute(
            "SELECT count(*), min(time) FROM events INDEXED BY by_account"
            " WHERE account = ? AND counterparty = ? AND time BETWEEN ? AND ?",
            [payment.account, payment.counterparty, window_start(time, "90d"), time],
        ).fetchone()
        with np.errstate(divide="ignore", invalid="ignore"):
            account = self._past(payment, "account", "counterparty")
            counterparty = self._past(payment, "counterparty", "account")
            inputs = payment_features(payment, account, counterparty, visits).inputs(self._model.layout)
        columns = {"id": np.array([payment.id], object), "time": np.array([time])}
        (decision,) = decide(self._model, "transaction", Rows(1, columns.__getitem__), inputs)
        with self._database:
            self._database.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, NULL, NULL)", astuple(payment))
            self._database.execute(
                "INSERT INTO decisions VALUES (?, ?, ?)", [payment.id, orjson.dumps(decision), inputs.values.tobytes()]
            )
        return decision

    def _past(self, payment: Payment, entity: str, other: str) -> Past:
        key = getattr(payment, entity)
        found = self._feast.get_online_features(self._references[entity], {entity: [key]}).to_dict()
        profile = {field: found[field][0] or 0.0 for field in PROFILE}
        rows = self._database.execute(
            f"SELECT time, {other}, amount, label, known_at FROM events"
            f" WHERE {entity} = ? AND time BETWEEN ? AND ? ORDER BY time",
            [key, int(profile["recent_from"]), payment.time],
        ).fetchall()
        return Past(entity, payment, profile, pd.DataFrame(np.array(rows, list(_RECENT.items()))))
