"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import riskweave
from riskweave.cli import printing

app = typer.Typer(
    help="Calibrated, explained financial-risk decisions from raw events. State lives under RISKWEAVE_HOME.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
models = typer.Typer(help="List model versions, and choose the champion.", no_args_is_help=True)
history = typer.Typer(help="The store's events and labels.", no_args_is_help=True)
app.add_typer(models, name="models")
app.add_typer(history, name="history")

Family = Annotated[str, typer.Argument(help="A model family, such as payments.", metavar="FAMILY")]
Folder = Annotated[str, typer.Argument(help="A data set: a folder or an s3:// address.", metavar="DIR")]
Data = Annotated[str, typer.Option(help="A data set: a folder or an s3:// address.", metavar="DIR")]
ConfigFile = Annotated[Path | None, typer.Option("--config", help="A YAML file of settings.", metavar="FILE")]
Assignments = Annotated[list[str] | None, typer.Option("--set", help="One setting; repeatable.", metavar="KEY=VALUE")]
Since = Annotated[str | None, typer.Option(help="Only events from this time on.", metavar="TIME")]
Why = Annotated[str | None, typer.Option("--why", "--reason", help="The reason, for the record.")]
Format = Annotated[Literal["parquet", "csv", "jsonl"], typer.Option(help="The files' format.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def _settings(file: Path | None, assignments: list[str] | None) -> dict[str, Any]:
    from riskweave.families.config import read_settings

    return read_settings(file, assignments or [])


@app.command()
def demo(family: Annotated[str | None, typer.Argument(help="One family, instead of all.")] = None) -> None:
    """Simulate, train, serve and explain, in a home of its own."""
    from riskweave.cli.demo import run_demo

    run_demo(family)


@app.command()
def simulate(
    family: Family,
    out: Annotated[str, typer.Option(help="The folder to write.", metavar="DIR")],
    seed: int = 0,
    scale: Annotated[float, typer.Option(help="Times the usual size.")] = 1.0,
    drift: Annotated[str | None, typer.Option(help="A change in the last 30% of the time.", metavar="KIND")] = None,
    format: Format = "parquet",
) -> None:
    """Write a labelled, simulated data set."""
    printing.summary(riskweave.simulate(family, out, seed=seed, scale=scale, drift=drift, format=format))


@app.command()
def check(data: Folder, config: ConfigFile = None, set: Assignments = None, json: Json = False) -> None:
    """Validate a data set, and say what it holds."""
    found = riskweave.check(data, _settings(config, set))
    print(found.model_dump_json()) if json else printing.summary(found)


@app.command()
def run(
    family: Family,
    data: Data,
    preset: Annotated[str, typer.Option(help="tiny, small or paper.")] = "small",
    config: ConfigFile = None,
    set: Assignments = None,
    json: Json = False,
) -> None:
    """Train a model here. If it passes the gate it becomes champion, or challenger beside live traffic."""
    platform = riskweave.Riskweave()
    with printing.progress() as listener:
        outcome = platform.run(family, data, preset=preset, config=_settings(config, set), listener=listener)
    print(outcome.model_dump_json()) if json else printing.outcome(outcome)
    if not any("champion" in version.aliases for version in platform.models(family)):
        raise typer.Exit(1)


@app.command()
def score(
    family: Family,
    data: Folder,
    out: Annotated[str, typer.Option(help="A .parquet, .csv or .jsonl file.", metavar="FILE")],
    since: Since = None,
    version: Annotated[str, typer.Option(help="A version's number or alias.")] = "champion",
    config: ConfigFile = None,
    set: Assignments = None,
) -> None:
    """Decide on every event of a data set, with that set as the only history. Changes no state."""
    settings = _settings(config, set)
    counts = riskweave.Riskweave().score_to_file(family, data, out, since=since, config=settings, version=version)
    print(f"Wrote {sum(counts.values()):,} decisions to {out}: {printing.counts(counts)}.")


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8080,
    grpc_port: Annotated[int | None, typer.Option(min=0, max=65535, help="By default, the next port.")] = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs RISKWEAVE_TOKENS_FILE.")] = "127.0.0.1",
) -> None:
    """Serve every family's champion over HTTP and gRPC."""
    riskweave.Riskweave().serve(host=host, port=port, grpc_port=grpc_port)


@app.command()
def recalibrate(
    family: Family,
    data: Data,
    since: Since = None,
    config: ConfigFile = None,
    set: Assignments = None,
    why: Why = None,
) -> None:
    """Refit the champion's calibration and thresholds. With no labels, set thresholds to the alert budget."""
    outcome = riskweave.Riskweave().recalibrate(family, data, since=since, config=_settings(config, set), why=why)
    print(f"{family} v{outcome.version} is champion. {outcome.why}")


@models.command("list")
def list_models(family: Annotated[str | None, typer.Argument()] = None, json: Json = False) -> None:
    """Every version, and who moved which alias when, and why."""
    platform = riskweave.Riskweave()
    versions = platform.models(family)
    changes = {name: platform.changes(name) for name in dict.fromkeys(version.family for version in versions)}
    (printing.models_as_json if json else printing.models)(versions, changes)


@models.command()
def promote(
    family: Family,
    version: Annotated[str, typer.Argument(help="A number or alias.")] = "challenger",
    why: Why = None,
) -> None:
    """Make a version the champion, whatever the gate said."""
    print(f"{family} v{riskweave.Riskweave().promote(family, version, why=why).number} is champion.")


@models.command()
def rollback(family: Family, why: Why = None) -> None:
    """Return to the champion before this one."""
    print(f"{family} v{riskweave.Riskweave().rollback(family, why=why).number} is champion again.")


@history.command("load")
def load_history(data: Folder, config: ConfigFile = None, set: Assignments = None) -> None:
    """Add a data set's events and labels to the store. Rows that it has count once."""
    print(f"Added {printing.counts(riskweave.Riskweave().load_history(data, _settings(config, set)))}.")


@history.command("export")
def export_history(
    folder: Annotated[str | None, typer.Argument(help="The folder to write.", metavar="DIR")] = None,
    out: Annotated[str | None, typer.Option(help="The same, as an option.", metavar="DIR")] = None,
    format: Format = "parquet",
) -> None:
    """Write the store's events and labels as a data set."""
    if not (target := folder or out):
        raise typer.BadParameter("name the folder to write")
    print(f"Wrote {printing.counts(riskweave.Riskweave().export_history(target, format))} to {target}.")


@history.command("refresh")
def refresh() -> None:
    """Bring Feast's profiles up to date with the store. Stale ones cost speed, never correctness."""
    print(f"Refreshed {riskweave.Riskweave().refresh_profiles():,} profiles.")
