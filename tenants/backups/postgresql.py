"""A backup of PostgreSQL is a dump in pg_dump's custom format."""

import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db import connection, transaction
from psycopg.conninfo import make_conninfo

from tenants.context import ALL_CITIES

NAME = "PostgreSQL"
SIGNATURE = b"PGDMP"

T = TypeVar("T")

# Roles and grants differ between servers, and so does the owner of the schema `public` between versions.
_PORTABLE = ("--no-owner", "--no-privileges", "--no-comments", "--no-tablespaces")
# Row-level security without a policy hides every row, also from the count that a dump is checked against.
_TABLES = """
    SELECT format('%I.%I', current_schema(), relname),
           relrowsecurity AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = pg_class.oid)
    FROM pg_class WHERE relkind = 'r' AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
      AND pg_has_role(relowner, 'USAGE')
"""
_COPY = re.compile(rb"COPY (.+?) \((.*)\) FROM stdin;\n")


def write(file: Path) -> int:
    """The dump and the count of each table's rows share one snapshot, so they must agree exactly."""
    expected = Counter[str]()
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        [(snapshot,)] = cursor.execute("SELECT pg_export_snapshot()").fetchall()
        for table, is_hidden in cursor.execute(_TABLES).fetchall():
            if is_hidden:
                raise ValidationError(f"The table {table} has lost its policy, so a dump would lack its rows.")
            [(expected[table],)] = cursor.execute(f"SELECT count(*) FROM {table}").fetchall()
        options = ["--format=custom", "--enable-row-security", f"--snapshot={snapshot}", f"--file={file}"]
        options.append("--extension=plpgsql")  # and so no other: only a superuser could restore those of a host
        _run("pg_dump", *_PORTABLE, *options, *_database())
    found = _run("pg_restore", "--data-only", "--file=-", str(file), read=_count_rows)
    for table, count in expected.items():
        if found[table] != count:
            raise ValidationError(f"The dump has {found[table]} of the {count} rows of {table}, and was deleted.")
    return expected.total()


def read(file: Path, table: str, columns: Sequence[str]) -> list[Any]:
    """Only for values that COPY does not escape."""

    def pick(script: Iterable[bytes]) -> list[Any]:
        rows = (zip(names, line.decode()[:-1].split("\t"), strict=True) for _table, names, line in _rows(script))
        return [tuple(row[column] for column in columns) for row in map(dict, rows)]

    try:
        return _run("pg_restore", "--data-only", f"--table={table}", "--file=-", str(file), read=pick)
    except ValidationError as error:  # on some damage, pg_restore crashes without a word
        raise ValidationError(f"{file} cannot be read as a backup: {error.message}") from error


def restore(file: Path) -> None:
    _run("pg_restore", *_PORTABLE, "--single-transaction", *_database(), str(file))
    connection.close()  # the next session finds the tables, and chooses its role by their owner
    with connection.cursor() as cursor:
        tables = [table for table, _is_hidden in cursor.execute(_TABLES).fetchall()]
        cursor.execute(f"ANALYZE {', '.join(tables)}")  # a dump has no statistics


def _database() -> list[str]:
    """The password is left out, since anyone on the machine can read a command line."""
    params = connection.get_connection_params()
    address = {name: params[name] for name in ("dbname", "user", "host", "port") if name in params}
    options: dict[str, Any] = connection.settings_dict["OPTIONS"] | address
    options.pop("password", None)
    options["options"] = f"{options.get('options', '')} -c stadttor.city={ALL_CITIES}".strip()
    return ["--no-password", f"--dbname={make_conninfo(**options)}"]


def _count_rows(script: Iterable[bytes]) -> Counter[str]:
    return Counter(table for table, _columns, _line in _rows(script))


def _rows(script: Iterable[bytes]) -> Iterator[tuple[str, list[str], bytes]]:
    """COPY writes one line per row."""
    lines = iter(script)
    for statement in lines:
        if copy := _COPY.fullmatch(statement):
            table, columns = copy[1].decode(), copy[2].decode().split(", ")
            for line in lines:
                if line == b"\\.\n":
                    break
                yield table, columns, line


def _run(program: str, *arguments: str, read: Callable[[Iterable[bytes]], T] = list) -> T:  # type: ignore[assignment]
    """Give the program's output to `read`. Meanwhile keep this session busy, or the server would end it as idle."""
    environment = dict(os.environ)
    if password := connection.get_connection_params().get("password"):
        environment["PGPASSWORD"] = str(password)
    command = [_find(program), *arguments]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, env=environment) as process,
        ThreadPoolExecutor(1) as thread,
    ):
        output = thread.submit(read, process.stdout or ())
        try:
            while wait([output], timeout=1).not_done:
                connection.cursor().execute("SELECT 1")
            result = output.result()
        except BaseException:
            process.kill()
            raise
        if process.wait():
            errors.seek(0)
            raise ValidationError(" ".join(errors.read().split()) or f"{program} ended with code {process.returncode}.")
    return result


def _find(program: str) -> str:
    """The server's own version is preferred: older programs refuse it, and newer ones write settings that it lacks."""
    version = connection.get_database_version()[0]
    folders = [f"/usr/lib/postgresql/{version}/bin", f"/usr/pgsql-{version}/bin", *os.get_exec_path()]
    if found := shutil.which(program, path=os.pathsep.join(folders)):
        return found
    raise ValidationError(f"{program} was not found. Install the client programs of PostgreSQL {version}.")
