"""A backup of SQLite is a database file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.db import connection

NAME = "SQLite"
SIGNATURE = b"SQLite format 3\0"


def write(file: Path) -> int:
    """VACUUM holds up no writer, and leaves out the free pages, in which erased data may linger."""
    with connection.cursor() as cursor:
        cursor.execute("VACUUM INTO %s", [str(file)])
    with _opened(file) as backup:
        _check(backup)
        return sum(backup.execute(f'SELECT count(*) FROM "{table}"').fetchone()[0] for table in _tables(backup))


def read(file: Path, table: str, columns: Sequence[str]) -> list[Any]:
    with _opened(file) as backup:
        if table not in _tables(backup):
            return []
        return backup.execute(f"SELECT {', '.join(columns)} FROM {table}").fetchall()


def restore(file: Path) -> None:
    if Path(f"{file}-wal").exists():
        raise ValidationError(f"{file} is a database in use, whose latest changes are in its -wal file. Back it up.")
    with _opened(file) as backup:
        _check(backup)
        with connection.wrap_database_errors:
            backup.backup(connection.connection)


@contextmanager
def _opened(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{file.resolve().as_uri()}?immutable=1", uri=True)) as backup:
            yield backup
    except sqlite3.DatabaseError as error:
        raise ValidationError(f"The backup is damaged: {error}.") from error


def _check(backup: sqlite3.Connection) -> None:
    if (finding := backup.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(" ".join(finding.split()))


def _tables(backup: sqlite3.Connection) -> list[str]:
    found = backup.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
    return [name for (name,) in found]
