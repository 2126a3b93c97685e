"""What the commands print. Progress goes to standard error, results to standard output."""

import contextlib
import dataclasses
import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from riskweave.progress import Update

if TYPE_CHECKING:
    from riskweave.pipelines.request import Outcome
    from riskweave.registry.changes import Change
    from riskweave.registry.models import Version
    from riskweave.tables.summary import Summary


@contextlib.contextmanager
def progress() -> Iterator[Callable[[Update], None]]:
    """One line for each finished step, and on a terminal a bar for the current one."""
    console = Console(file=sys.stderr, markup=False, highlight=False, soft_wrap=True)
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn())
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bars:
        task, began = bars.add_task("Starting", total=None), time.monotonic()

        def listen(update: Update) -> None:
            nonlocal task, began
            if update.kind == "working":
                if update.text != bars.tasks[0].description:
                    bars.remove_task(task)
                    task = bars.add_task(update.text, total=update.total or None)
                bars.update(task, completed=update.done)
            elif update.kind == "done":
                console.print(f"{update.text} ({time.monotonic() - began:.0f} s)")
                began = time.monotonic()
            elif update.kind == "note":
                console.print(f"Note: {update.text}")

        yield listen


def counts(found: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in found.items()) or "nothing"


def table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def summary(found: "Summary") -> None:
    for name, held in found.tables.items():
        span = f", {held.first:%Y-%m-%d} to {held.last:%Y-%m-%d}" if held.first and held.last else ""
        print(f"{name}: {held.rows:,} rows{span}" + (f", {held.accounts:,} accounts" if held.accounts else ""))
        filled = [
            column if rows == held.rows else f"{column} ({rows / held.rows:.0%})"
            for column, rows in held.filled.items()
        ]
        for title, names in (
            ("optional columns", filled),
            ("currencies", held.currencies),
            ("not features unless the config lists them", held.other_columns),
        ):
            if names:
                print(f"  {title}: {', '.join(names)}")
    for level, labels in found.levels.items():
        share = labels.positives / labels.labelled
        print(f"  {level}: {labels.labelled:,} labelled, {labels.positives:,} positive ({share:.2%})")
    for note in found.notes:
        print(f"Note: {note}")


def outcome(result: "Outcome") -> None:
    figures = result.summary
    if tested := list(dict.fromkeys(name.rpartition(".")[0] for name in figures)):
        print("\nOn the test period:")
        rows = [
            [
                *name.split("."),
                *(f"{figures[f'{name}.{key}']:.3f}" for key in ("ap", "roc_auc", "budget_recall")),
            ]
            for name in tested
        ]
        table([["level", "model", "average precision", "ROC-AUC", "recall at the alert budget"], *rows])
    role = f"is {result.alias}" if result.alias else "does not serve"
    print(f"\n{result.family} v{result.version} {role}. {result.why}")
    if result.alias != "champion" and result.gate != "fail":
        print(f"To serve it: riskweave models promote {result.family} {result.version}")
    print(f"Report: {result.report}")


def models(versions: Sequence["Version"], changes: Mapping[str, Sequence["Change"]]) -> None:
    if not versions:
        print("No models yet. Train one with `riskweave run FAMILY --data DIR`.")
        return
    rows = [["family", "version", "alias", "gate", "created (UTC)", "test average precision"]]
    for version in versions:
        tested = [
            f"{name.partition('.')[0]} {ap:.3f}" for name, ap in version.summary.items() if name.endswith(".blend.ap")
        ]
        aliases, created = ", ".join(version.aliases), f"{version.created:%Y-%m-%d %H:%M}"
        rows.append([version.family, str(version.number), aliases, version.gate, created, ", ".join(tested)])
    table(rows)
    rows = [["when (UTC)", "who", "change", "why"]]
    for family, moves in changes.items():
        for move in moves:
            change = f"{family} {move.alias}: {move.from_version or 'none'} -> {move.to_version or 'none'}"
            rows.append([f"{move.when:%Y-%m-%d %H:%M}", move.who, change, move.why])
    if len(rows) > 1:
        print()
        table(rows)


def models_as_json(versions: Sequence["Version"], changes: Mapping[str, Sequence["Change"]]) -> None:
    moves = [{"family": family, **dataclasses.asdict(move)} for family, found in changes.items() for move in found]
    print(json.dumps({"versions": list(map(dataclasses.asdict, versions)), "changes": moves}, default=str))
