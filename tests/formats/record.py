"""Records today's formats from simulated data: `PYTHONPATH=tests python tests/formats/record.py FOLDER`."""

import contextlib
import json
import lzma
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from datetime import timedelta
from pathlib import Path

import polars as pl
from runs import START, run_steps, written
from traffic import ask, json_rows

import riskweave
from riskweave.families import family_named
from riskweave.registry.models import Registry
from riskweave.tables.dataset import Dataset

SMALLEST = {
    "network": {"width": 4, "bins": 2, "sequence_width": 4, "token": 2, "embedding": 4},
    "trees": {"rounds": 20},
}


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def of_accounts(data, count):
    chosen = pl.col("account").is_in(data["sessions"]["account"].unique(maintain_order=True)[:count].implode())
    tables = {name: data[name].filter(chosen) for name in ("transactions", "sessions")}
    for name in ("touches", "motion"):
        tables[name] = data[name].filter(pl.col("session").is_in(tables["sessions"]["id"].implode()))
    ids = pl.concat([tables["transactions"]["id"], tables["sessions"]["id"]])
    return Dataset(tables | {"labels": data["labels"].filter(pl.col("id").is_in(ids.implode()))})


def record(out, scratch):
    family = family_named("payments")
    data, trainer = family.simulate(0, 0.03, None), riskweave.Riskweave(scratch / "trainer")
    run_steps(trainer, written(data, scratch / "data"), SMALLEST | {"splits": {"validation": 0.05}})
    version = trainer.promote("payments", 1)
    out.mkdir()
    with tarfile.open(out / "bundle.tar.xz", "w:xz") as archive:
        archive.add(Registry(trainer.settings).fetch(version), "bundle", filter=anonymous)

    shutil.copytree(scratch / "trainer" / "mlflow", scratch / "home" / "mlflow")
    platform, data = riskweave.Riskweave(scratch / "home"), of_accounts(data, 2)
    platform.load_history(written(data.before(START + timedelta(days=14)), scratch / "history"))

    def days(first, last):
        within = pl.col("time").is_between(START + timedelta(days=first), START + timedelta(days=last), "left")
        return {name: json_rows(data[name].filter(within)) for name in family.tables}

    with contextlib.closing(platform.service()) as service:
        recorded = {"logged": ask(service, **days(14, 16)), "request": days(16, 19)}
        with contextlib.closing(sqlite3.connect(scratch / "home" / "store" / "store.db")) as store:
            store.execute("VACUUM INTO ?", [str(scratch / "store.db")])
        recorded["answer"] = ask(service, **recorded["request"])
        recorded["logged"] = service.feed(0, len(recorded["logged"]))[0]
    assert recorded["logged"] and recorded["answer"]
    (out / "store.db.xz").write_bytes(lzma.compress((scratch / "store.db").read_bytes()))
    (out / "recorded.json").write_text(json.dumps(recorded, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(Path(sys.argv[1]), Path(folder))
