"""Turns numbered events into the tables of a data set, with ids, names and instants."""

from typing import NamedTuple

import polars as pl

from riskweave.families.payments.simulate import visits as v
from riskweave.families.payments.simulate.clock import START
from riskweave.families.payments.simulate.ledger import METHODS
from riskweave.families.payments.simulate.motion import SENSORS
from riskweave.families.payments.simulate.touches import ACTIONS, SCREENS
from riskweave.families.payments.simulate.world import CITIES, World
from riskweave.tables.schema import INSTANT, TABLES

_SOURCES = tuple("simulator" if name == "ordinary" else f"simulator:{name}" for name in v.PATTERNS)


class Events(NamedTuple):
    """Frames of numbers, joined by their `visit` column."""

    visits: pl.DataFrame
    payments: pl.DataFrame
    touches: pl.DataFrame
    motion: pl.DataFrame


def frames(events: Events, world: World, seed: int) -> dict[str, pl.DataFrame]:
    def tagged(letter: str, number: pl.Expr) -> pl.Expr:
        return pl.lit(f"sim{seed}-{letter}") + number.cast(pl.String)

    serial = pl.int_range(pl.len()).cast(pl.String).str.zfill(8)
    payee = pl.col("payee")
    visits = events.visits.with_columns(
        account=tagged("a", pl.col("account")),
        device=pl.when(pl.col("device") != v.ANY).then(tagged("d", pl.col("device"))),
        label=pl.col("pattern").is_in(list(v.FRAUDS)).cast(pl.Float64),
        source=_named("pattern", _SOURCES),
    )
    sessions = (
        visits.filter("in_app")
        .sort("end_s", "visit")
        .with_columns(
            _named("city", CITIES),
            _named("network", v.NETWORKS),
            id=tagged("s", serial),
            time_s=pl.col("end_s"),
            start=_instant(pl.col("start_s")),
            ip=tagged("ip", pl.col("ip")),
        )
    )
    session_of = sessions.select("visit", session="id")
    transactions = (
        events.payments.join(visits.drop("payee"), on="visit")
        .join(session_of, on="visit", how="left")
        .sort("time_s", "visit")
        .with_columns(
            _named("kind", v.KINDS),
            _named("method", METHODS),
            id=tagged("t", serial),
            counterparty=pl.when(payee < world.accounts)
            .then(tagged("a", payee))
            .when(payee < world.accounts + world.merchants)
            .then(tagged("m", payee - world.accounts))
            .otherwise(tagged("p", payee)),
            currency=pl.lit("GBP"),
            status=pl.when("declined").then(pl.lit("declined")).otherwise(pl.lit("approved")),
        )
    )
    touches = events.touches.with_columns(_named("action", ACTIONS), _named("screen", SCREENS))
    motion = events.motion.with_columns(_named("sensor", SENSORS))
    return {
        "transactions": _table("transactions", transactions),
        "sessions": _table("sessions", sessions),
        "touches": _table("touches", touches.join(session_of, on="visit").sort("time_s", "visit")),
        "motion": _table("motion", motion.join(session_of, on="visit").sort("time_s", "visit", "sensor")),
        "labels": pl.concat([_labels("transaction", transactions), _labels("session", sessions)]),
    }


def _table(name: str, rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(time=_instant(pl.col("time_s")))
    return rows.select(column for column in TABLES[name].names if column in rows.columns)


def _labels(level: str, rows: pl.DataFrame) -> pl.DataFrame:
    known_at = _instant(pl.col("end_s") + pl.col("label_delay_s")).alias("known_at")
    return rows.select(pl.lit(level).alias("level"), "id", "label", known_at, "source")


def _named(column: str, names: tuple[str, ...]) -> pl.Expr:
    return pl.lit(pl.Series(column, names)).gather(pl.col(column))


def _instant(seconds: pl.Expr) -> pl.Expr:
    """To the millisecond, as phones report it."""
    milliseconds = (seconds * 1000).floor().cast(pl.Int64) + int(START.timestamp()) * 1000
    return (milliseconds * 1000).cast(INSTANT)
