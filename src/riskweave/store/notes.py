"""Small named values that the store keeps beside its tables, such as counters and watermarks."""

from riskweave.store.database import Database


def read_note(database: Database, name: str) -> str | None:
    row = database.run("SELECT value FROM notes WHERE name = ?", [name]).fetchone()
    return row[0] if row else None


def write_note(database: Database, name: str, value: str) -> None:
    statement = "INSERT INTO notes VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    database.run(statement, [name, value])
