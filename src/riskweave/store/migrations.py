"""The store's tables. Its format number says how many of the migrations it has had."""

import uuid
from collections.abc import Callable

from riskweave.errors import RiskweaveError
from riskweave.store.database import Database

# Spelled out, not derived from the table schemas: a migration must do the same in every release.
_KEYED = {
    "transactions": "account TEXT, amount DOUBLE PRECISION, counterparty TEXT, currency TEXT, kind TEXT,"
    " status TEXT, method TEXT, device TEXT, session TEXT, stream TEXT",
    "sessions": "account TEXT, start BIGINT, device TEXT, city TEXT, network TEXT, ip TEXT",
    "posts": "author TEXT, text TEXT, parent TEXT, kind TEXT, platform TEXT",
    "streams": "host TEXT, media TEXT",
    "comments": "stream TEXT, author TEXT, text TEXT",
}
_UNKEYED = {
    "touches": (
        "session TEXT, time BIGINT, action TEXT, x DOUBLE PRECISION, y DOUBLE PRECISION,"
        " pressure DOUBLE PRECISION, size DOUBLE PRECISION, screen TEXT",
        "session",
    ),
    "motion": (
        "session TEXT, time BIGINT, sensor TEXT, x DOUBLE PRECISION, y DOUBLE PRECISION, z DOUBLE PRECISION",
        "session",
    ),
    "interactions": ("time BIGINT, source TEXT, target TEXT, kind TEXT", "source"),
    "groups": ("id TEXT, account TEXT, known_at BIGINT", "id"),
    "labels": (
        'level TEXT, id TEXT, label DOUBLE PRECISION, known_at BIGINT, source TEXT, start BIGINT, "end" BIGINT',
        "level, id",
    ),
}


def _create(database: Database) -> None:
    run = database.run
    run("CREATE TABLE commits (arrival BIGINT PRIMARY KEY, received BIGINT NOT NULL, origin TEXT NOT NULL)")
    for table, columns in _KEYED.items():
        run(
            f"CREATE TABLE {table} (id TEXT PRIMARY KEY, time BIGINT, {columns}, extra TEXT,"
            " arrival BIGINT NOT NULL, touched BIGINT NOT NULL, revised BIGINT NOT NULL)"
        )
    for table, (columns, key) in _UNKEYED.items():
        run(
            f"CREATE TABLE {table} ({columns}, extra TEXT, arrival BIGINT NOT NULL, digest BIGINT,"
            f" PRIMARY KEY ({key}, digest)){database.clustered}"
        )
    run(
        "CREATE TABLE decisions (position BIGINT PRIMARY KEY, decision_id TEXT NOT NULL UNIQUE,"
        " family TEXT NOT NULL, level TEXT NOT NULL, id TEXT NOT NULL, time BIGINT NOT NULL,"
        " score DOUBLE PRECISION NOT NULL, decision TEXT NOT NULL, model_version TEXT NOT NULL,"
        f" rules_version TEXT, body {database.blob} NOT NULL, inputs {database.blob} NOT NULL,"
        " arrival BIGINT NOT NULL)"
    )
    for table in (*_KEYED, *_UNKEYED, "decisions"):
        run(f"CREATE INDEX {table}_arrival ON {table} (arrival)")
    run("INSERT INTO notes VALUES ('identity', ?)", [uuid.uuid4().hex[:8]])


def _add_links_and_due_work(database: Database) -> None:
    for statement in (
        "CREATE TABLE links (definition TEXT, key TEXT, time BIGINT, id TEXT, touched BIGINT NOT NULL,"
        f" arrival BIGINT NOT NULL, PRIMARY KEY (definition, key, time, id)){database.clustered}",
        "CREATE INDEX links_touched ON links (definition, key, touched)",
        "CREATE INDEX links_id ON links (id)",
        "CREATE INDEX links_arrival ON links (arrival)",
        "CREATE TABLE due (family TEXT, level TEXT, id TEXT, time BIGINT NOT NULL, PRIMARY KEY (family, level, id))",
        "CREATE INDEX due_time ON due (family, level, time)",
        "CREATE INDEX posts_time ON posts (time)",
        "CREATE INDEX posts_author_time ON posts (author, time)",
        "CREATE INDEX interactions_time ON interactions (time)",
        "CREATE INDEX interactions_source_time ON interactions (source, time)",
        "CREATE INDEX decisions_family ON decisions (family, position)",
    ):
        database.run(statement)


_MIGRATIONS: tuple[Callable[[Database], None], ...] = (_create, _add_links_and_due_work)
STORE_FORMAT = len(_MIGRATIONS)


def migrate(database: Database) -> None:
    database.begin(write=True)
    database.run("CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT NOT NULL)")
    database.run("INSERT INTO notes VALUES ('format', '0') ON CONFLICT DO NOTHING")
    found = int(database.run("SELECT value FROM notes WHERE name = 'format'").fetchone()[0])
    if found > STORE_FORMAT:
        database.run("ROLLBACK")
        raise RiskweaveError(f"The store has format {found}, and this release reads up to {STORE_FORMAT}. Upgrade.")
    for at, migration in enumerate(_MIGRATIONS[found:], found + 1):
        migration(database)
        database.run("UPDATE notes SET value = ? WHERE name = 'format'", [str(at)])
    database.run("COMMIT")
