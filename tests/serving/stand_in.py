"""A stand-in for the scoring service, with no model and no store: a score is the amount over 1,000."""

import json
import threading
import time
from dataclasses import dataclass

from kserve.protocol.grpc.grpc_predict_v2_pb2 import ModelInferRequest

from riskweave.errors import Conflict, InvalidInput, NotFound


@dataclass
class StandInRequest:
    family: str
    rows: int
    instances: list
    explain: bool


class StandInService:
    def __init__(self, settings=None):
        self.serving = {"payments": "1"}
        self.batches = []  # the ids in each call of decide
        self.log = {}
        self.events = []
        self.labels = []
        self.open = threading.Event()  # clear it to hold decide
        self.open.set()

    def versions(self):
        return dict(self.serving)

    def refresh(self):
        pass

    def parse(self, family, instances, *, explain=False):
        try:
            payments = [[(row["id"], row["amount"]) for row in one["transactions"]] for one in instances]
        except (KeyError, TypeError):
            raise InvalidInput("transactions: `id` and `amount` are required.") from None
        return StandInRequest(family, sum(map(len, payments)), payments, explain)

    def decide(self, requests):
        assert len({request.family for request in requests}) == 1
        self.batches.append([id for request in requests for one in request.instances for id, _ in one])
        assert self.open.wait(60)
        return [self._predictions(request) for request in requests]

    def _predictions(self, request):
        try:
            return [[self._decision(*row, request) for row in one] for one in request.instances]
        except Conflict as error:
            return error

    def _decision(self, id, amount, request):
        score = amount / 1000  # an amount that is no number stands for a bug
        decision = {
            "decision_id": f"{request.family}/{id}",
            "level": "transaction",
            "id": id,
            "score": score,
            "decision": "review" if score >= 0.5 else "allow",
        }
        if self.log.setdefault(decision["decision_id"], decision) != decision:
            raise Conflict(f"{id} is stored with other content.")
        return decision | {"rationale": {"text": "Large.", "source": "reasons"}} if request.explain else decision

    def add_events(self, instances):
        self.events += instances
        return len(instances)

    def add_labels(self, rows):
        self.labels += rows
        return len(rows)

    def decision(self, decision_id):
        if decision_id not in self.log:
            raise NotFound(f"No decision {decision_id}.")
        return self.log[decision_id]

    def feed(self, cursor, limit):
        page = list(self.log.values())[cursor : cursor + limit]
        return page, cursor + len(page)

    def close(self):
        print("closed")


def payment(id, amount=100):
    return {"transactions": [{"id": id, "amount": amount}]}


def predict(http, id, amount=100, family="payments", **options):
    return http.post(f"/v1/models/{family}:predict", json={"instances": [payment(id, amount)]}, **options)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def infer_request(instance, family="payments"):
    contents = {"bytes_contents": [json.dumps(instance).encode()]}
    tensor = {"name": "instances", "datatype": "BYTES", "shape": [1], "contents": contents}
    return ModelInferRequest(model_name=family, inputs=[tensor])
