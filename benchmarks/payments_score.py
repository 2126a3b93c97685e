"""How fast `riskweave score` decides a data set, by the wall clock of the whole command."""

import argparse
from pathlib import Path

import polars as pl
from harness.commands import riskweave
from harness.homes import make_home, scratch
from harness.printing import print_machine, print_table
from harness.subsets import events_where

from riskweave.tables.reading import read_dataset


def measure(name: str, home: Path, data: Path) -> list[str]:
    with scratch() as folder:
        out = folder / "decisions.parquet"
        cost = riskweave(home, "score", "payments", data, "--out", out)
        levels = pl.read_parquet(out, columns=["level"])["level"]
    counts = ((levels == "transaction").sum(), len(levels))
    rates = (f"{count / cost.wall_s:,.0f}" for count in counts)
    return [name, *(f"{count:,}" for count in counts), f"{cost.wall_s:.1f}", *rates, f"{cost.peak_gb:.1f}"]


def on_cards(data: Path, trained: Path | None) -> list[list[str]]:
    with scratch() as folder:
        home, tenth, dataset = folder / "home", folder / "tenth", read_dataset(data)
        make_home(home, data, trained)
        times = dataset["transactions"]["time"]
        events_where(dataset, pl.col("time") < times[len(times) // 10]).write(tenth, "parquet")
        _compile_kernels(home, tenth)
        return [measure(data.name, home, data), measure(f"{data.name}, first tenth", home, tenth)]


def on_simulator(scale: float, trained: Path | None) -> list[str]:
    with scratch() as folder:
        home, training, scored = folder / "home", folder / "training", folder / "scored"
        riskweave(home, "simulate", "payments", "--out", training)
        riskweave(home, "simulate", "payments", "--out", scored, "--seed", 1, "--scale", scale)
        make_home(home, training, trained)
        _compile_kernels(home, training)
        return measure(f"simulator, four modalities, scale {scale:g}", home, scored)


def _compile_kernels(home: Path, data: Path) -> None:
    """Numba compiles once for an installation, and that is not what is measured."""
    riskweave(home, "score", "payments", data, "--out", home / "warm-up.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cards", type=Path, help="the card-transactions folder")
    parser.add_argument("--home", type=Path, help="a home with a champion for the cards, instead of training one")
    parser.add_argument("--simulated-home", type=Path, help="the same for the simulator")
    parser.add_argument("--scale", type=float, default=2.0, help="of the simulated data that is scored")
    parser.add_argument("--only", nargs="+", choices=(parts := ("cards", "simulated")), default=parts)
    options = parser.parse_args()
    print_machine()
    rows = on_cards(options.cards, options.home) if "cards" in options.only else []
    if "simulated" in options.only:
        rows.append(on_simulator(options.scale, options.simulated_home))
    print_table(["Data", "Transactions", "Decisions", "Seconds", "Transactions/s", "Decisions/s", "Peak GB"], rows)


if __name__ == "__main__":
    main()
