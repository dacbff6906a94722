"""Plain SQL for the few hot paths, where building an ORM query costs more than running it.

On SQLite nothing confines such a statement to a city, so each one names the city or a key that implies it.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any, TypeVar
from uuid import UUID

import msgspec
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.backends.utils import CursorWrapper

Row = TypeVar("Row")

_PARAMETER = re.compile(r"%\((\w+)\)s")
_ANY = re.compile(r"= ANY\((%\(\w+\)s)\)")
_ROWS = re.compile(r"ROWS\((\w+): ([\w\s,]+)\)")
_BY_INDEX = "SET LOCAL plan_cache_mode = force_generic_plan; " + "".join(
    f"SET LOCAL enable_{method} = off; "
    for method in ("seqscan", "bitmapscan", "hashjoin", "mergejoin", "sort", "incremental_sort", "material")
)
_encoder = msgspec.json.Encoder(uuid_format="hex")
_held_back: ContextVar[list[str] | None] = ContextVar("held_back", default=None)


class Statement:
    """One statement for both databases, or two spellings of it. Parameters are written `%(name)s`.

    `ROWS(name: id uuid, due timestamptz)` is a table of the tuples passed as `name=rows(...)`: any number of
    rows travel as one parameter. `= ANY(%(name)s)` takes a list.

    `prepared` has PostgreSQL plan the statement once per connection.

    `by_index` leaves PostgreSQL no plan but following indexes, for a queue that fills and empties faster than its
    statistics follow. It holds for the rest of the transaction, so use it only in one of your own.
    """

    def __init__(
        self, sql: str, *, postgresql: str | None = None, prepared: bool = False, by_index: bool = False
    ) -> None:
        self._sqlite = _ANY.sub(r"IN (SELECT value FROM json_each(\1))", _ROWS.sub(_sqlite_rows, sql))
        self._postgresql = _ROWS.sub(_postgresql_rows, postgresql or sql)
        self._name = self._preparation = ""
        if prepared:
            names = list(dict.fromkeys(_PARAMETER.findall(self._postgresql)))
            body = _PARAMETER.sub(lambda found: f"${names.index(found[1]) + 1}", self._postgresql)
            self._name = f"statement_{hashlib.sha256(body.encode()).hexdigest()[:16]}"
            self._preparation = f"PREPARE {self._name} AS {body}"
            self._postgresql = f"EXECUTE {self._name}({', '.join(f'%({name})s' for name in names)})"
        if by_index:
            self._postgresql = _BY_INDEX + self._postgresql

    def run(self, **params: Any) -> None:
        if (held_back := _held_back.get()) is None:
            self._execute(params).close()
        else:
            with self._prepared_cursor() as cursor:
                held_back.append(cursor.mogrify(self._postgresql, params))

    def fetch(self, row_type: type[Row], **params: Any) -> list[Row]:
        """The result as `row_type`, a tuple or an array-like struct, with the same values on both databases."""
        with self._execute(params) as cursor:
            found: list[Any] = cursor.fetchall()
        if cursor.db.vendor == "sqlite":
            found = [[v.replace(tzinfo=UTC) if type(v) is datetime else v for v in row] for row in found]
        return msgspec.convert(found, list[row_type], strict=False)  # type: ignore[valid-type]

    def _execute(self, params: dict[str, Any]) -> CursorWrapper:
        cursor = self._prepared_cursor()
        if cursor.db.vendor == "sqlite":
            cursor.execute(self._sqlite, {name: _for_sqlite(value) for name, value in params.items()})
        else:
            cursor.execute(self._postgresql, params)
        return cursor

    def _prepared_cursor(self) -> CursorWrapper:
        database: Any = connections[DEFAULT_DB_ALIAS]
        cursor: CursorWrapper = database.cursor()
        if database.vendor == "postgresql" and self._name and self._name not in database.prepared_statements:
            cursor.execute(self._preparation)
            database.prepared_statements.add(self._name)
        return cursor


@contextmanager
def together() -> Iterator[None]:
    """The block's calls of `Statement.run` take effect all or none, within the caller's transaction if there is one.

    PostgreSQL gets them in one message when the block ends. So nothing in the block may depend on them or change
    the city context, and only they may write.
    """
    database = connections[DEFAULT_DB_ALIAS]
    if database.vendor == "sqlite":
        with transaction.atomic(savepoint=False):
            yield
    elif _held_back.get() is not None:
        yield
    else:
        statements: list[str] = []
        token = _held_back.set(statements)
        try:
            yield
        finally:
            _held_back.reset(token)
        if statements:
            with transaction.mark_for_rollback_on_error(), database.cursor() as cursor:
                cursor.execute("; ".join(statements))


def rows(tuples: Iterable[Sequence[Any]]) -> str:
    """The parameter for a `ROWS` table. Times must be in UTC."""
    return _encoder.encode(list(tuples)).decode()


def _for_sqlite(value: Any) -> Any:
    if isinstance(value, UUID):
        return value.hex
    if isinstance(value, list):
        return _encoder.encode(value).decode()
    return str(value.astimezone(UTC).replace(tzinfo=None)) if isinstance(value, datetime) else value


def _columns(found: re.Match[str]) -> Iterable[tuple[int, list[str]]]:
    return enumerate(column.split() for column in found[2].split(","))


def _postgresql_rows(found: re.Match[str]) -> str:
    """Shaped so that the rows drive a join through the other table's index.

    OFFSET keeps the casts out of the join's condition, where row-level security would bar them from an index.
    The filter lets everything pass, but has the planner expect one row instead of a hundred.
    """

    def column(index: int, name: str, kind: str) -> str:
        return f"value -> {index} AS {name}" if kind == "jsonb" else f"(value ->> {index})::{kind} AS {name}"

    columns = ", ".join(column(index, name, kind) for index, (name, kind) in _columns(found))
    elements = f"jsonb_array_elements(%({found[1]})s::jsonb)"
    return f"(SELECT {columns} FROM {elements} WHERE jsonb_typeof(value) = 'array' OFFSET 0)"


def _sqlite_rows(found: re.Match[str]) -> str:
    def column(index: int, name: str, kind: str) -> str:
        value = f"json_extract(value, '$[{index}]')"
        return f"rtrim(replace({value}, 'T', ' '), 'Z') AS {name}" if kind == "timestamptz" else f"{value} AS {name}"

    columns = ", ".join(column(index, name, kind) for index, (name, kind) in _columns(found))
    return f"(SELECT {columns} FROM json_each(%({found[1]})s))"
