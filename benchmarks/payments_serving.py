"""Whole decisions per second and their latency: `riskweave serve` against the usual stack, on the same requests."""

import argparse
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from harness.commands import RISKWEAVE, environment, riskweave
from harness.homes import champion, make_home, scratch
from harness.load import Measurement, apply_load
from harness.printing import print_machine, print_table
from harness.protocols import V1, V2, Client, Grpc
from harness.servers import free_ports, serving
from harness.traffic import Traffic, cut
from peers.usual_stack.batch_job import prepare
from peers.usual_stack.server import LOADED

from riskweave.tables.reading import read_dataset

OURS = "Riskweave"
CONNECTIONS = 32
_PROTOCOLS = 3


@dataclass(frozen=True)
class Result:
    server: str
    protocol: str
    connections: int
    measured: Measurement


@dataclass(frozen=True)
class Plan:
    """For each protocol: a warm-up and a measurement on one connection, then the same on many."""

    requests: int  # measured on many connections
    most_s: float

    @property
    def steps(self) -> list[tuple[int, int, int]]:
        """Connections, requests to warm up with, and requests to measure."""
        return [(1, self.requests // 50, self.requests // 6), (CONNECTIONS, self.requests // 20, self.requests)]

    @property
    def total(self) -> int:
        return _PROTOCOLS * sum(warm_up + measured for _, warm_up, measured in self.steps)

    def follow(self, server: str, clients: Sequence[Client], traffic: Traffic) -> Iterator[Result]:
        instances = iter(traffic.instances)
        for client in clients:
            for connections, warm_up, count in self.steps:
                print(f"{server}, {client.name}, {connections} at a time", file=sys.stderr)
                apply_load(client, list(islice(instances, warm_up)), connections, self.most_s)
                measured = apply_load(client, list(islice(instances, count)), connections, self.most_s)
                yield Result(server, client.name, connections, measured)


def measure_ours(home: Path, traffic: Traffic, plan: Plan) -> list[Result]:
    with scratch() as history:
        traffic.history.write(history, "parquet")
        riskweave(home, "history", "load", history)
    port, grpc_port = free_ports(2)
    command = [*RISKWEAVE, "serve", "--port", port, "--grpc-port", grpc_port]
    with serving(command, environment(home), port, ["Serving gRPC"]):
        return list(plan.follow(OURS, [V1(port), V2(port), Grpc(grpc_port)], traffic))


def measure_peer(home: Path, traffic: Traffic, plan: Plan) -> Iterator[Result]:
    with scratch() as folder:
        prepare(folder / "prepared", traffic.history, traffic.midnight)
        variables = environment(home) | {"PYTHONPATH": str(Path(__file__).resolve().parent)}
        for workers, name in ((1, "usual stack, 1 worker"), (2, "usual stack, 2 workers")):
            state, (port,) = shutil.copytree(folder / "prepared", folder / str(workers)), free_ports(1)
            command = [sys.executable, "-m", "peers.usual_stack.server", state, champion(home).bundle.folder]
            loads = 1 if workers == 1 else 1 + workers  # the parent of several workers loads the model too
            with serving([*command, "--http_port", port, "--workers", workers], variables, port, [LOADED] * loads):
                yield from plan.follow(name, [V1(port)], traffic)


def print_results(traffic: str, results: Sequence[Result]) -> None:
    rows = [
        [
            *(traffic, result.server, result.protocol, str(result.connections)),
            *(f"{len(result.measured.latencies_ms):,}", f"{result.measured.decisions_per_s:,.0f}"),
            *(f"{result.measured.percentile_ms(percent):.1f}" for percent in (50, 99)),
        ]
        for result in results
    ]
    print_table(["Traffic", "Server", "Protocol", "Connections", "Requests", "Decisions/s", "p50 ms", "p99 ms"], rows)


def print_comparison(ours: Sequence[Result], peers: Sequence[Result]) -> None:
    """Against the peer's best throughput and its best p99, whichever number of workers gave each."""
    rows = []
    for result in (result for result in ours if result.protocol == V1.name):
        own, rivals = result.measured, [peer.measured for peer in peers if peer.connections == result.connections]
        gaps = np.abs(
            [own.scores[key] - rival.scores[key] for rival in rivals for key in rival.scores.keys() & own.scores]
        )
        rows.append(
            [
                str(result.connections),
                f"{own.decisions_per_s / max(rival.decisions_per_s for rival in rivals):.1f}",
                f"{own.percentile_ms(99) / min(rival.percentile_ms(99) for rival in rivals):.2f}",
                *(f"{len(gaps):,}", f"{(gaps <= 1e-4).mean():.2%}", f"{gaps.max():.1e}"),
            ]
        )
    header = ["Connections", "Decisions/s, ours over peer", "p99, ours over peer"]
    print_table([*header, "Scores compared", "Within 1e-4", "Largest difference"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cards", type=Path, help="the card-transactions folder")
    parser.add_argument("--home", type=Path, help="a home with a champion for the cards, instead of training one")
    parser.add_argument("--simulated-home", type=Path, help="the same for the simulator")
    parser.add_argument("--requests", type=int, default=6000, help="of card traffic; simulated traffic has a third")
    parser.add_argument("--seconds", type=float, default=30, help="the longest that one measurement may take")
    parser.add_argument("--only", nargs="+", choices=(parts := ("cards", "simulated")), default=parts)
    options = parser.parse_args()
    print_machine()
    with scratch() as folder:
        if "cards" in options.only:
            home, plan = folder / "cards", Plan(options.requests, options.seconds)
            traffic = cut(read_dataset(options.cards), plan.total)
            make_home(home, options.cards, options.home)
            ours, peers = measure_ours(home, traffic, plan), list(measure_peer(home, traffic, plan))
            print_results(options.cards.name, [*ours, *peers])
            print_comparison(ours, peers)
        if "simulated" in options.only:
            home, data, plan = folder / "simulated", folder / "data", Plan(options.requests // 3, options.seconds)
            riskweave(home, "simulate", "payments", "--out", data)
            traffic = cut(read_dataset(data), plan.total)
            make_home(home, data, options.simulated_home)
            print_results("simulator, four modalities", measure_ours(home, traffic, plan))


if __name__ == "__main__":
    main()
