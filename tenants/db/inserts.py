"""Inserting rows with one prepared statement for each model, however many rows there are."""

import json
from collections.abc import Callable, Sequence
from datetime import UTC
from functools import cache
from typing import Any

import msgspec
from django.db import DEFAULT_DB_ALIAS, models

from tenants.db.sql import Statement, rows
from tenants.isolation import CityBoundModel

_TYPES = {
    models.UUIDField: "uuid",
    models.BooleanField: "boolean",
    models.IntegerField: "bigint",
    models.FloatField: "float8",
    models.DateTimeField: "timestamptz",
    models.DateField: "date",
    models.JSONField: "jsonb",
    models.CharField: "text",
    models.TextField: "text",
}


def insert(new: Sequence[CityBoundModel]) -> None:
    """Like `bulk_create`, for rows of one model that bring their own ids. The ORM takes longer to build the SQL."""
    if not new:
        return
    insert_encoded(type(new[0]), encode_rows(new))
    for row in new:
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def encode_rows(new: Sequence[CityBoundModel]) -> str:
    """The slower half of `insert`, which needs no transaction. The result is one line of JSON."""
    _statement, columns = _plan(type(new[0]))
    for row in new:
        row.require_visible()
    return rows([encode(getattr(row, name)) for name, encode in columns] for row in new)


def insert_encoded(model: type[CityBoundModel], encoded: str) -> None:
    statement, _columns = _plan(model)
    statement.run(new=encoded)


@cache
def _plan(model: type[CityBoundModel]) -> tuple[Statement, list[tuple[str, Callable[[Any], Any]]]]:
    fields = model._meta.concrete_fields
    names = ", ".join(f'"{field.column}"' for field in fields)
    declared = ", ".join(f"column_{n} {_type_of(field)}" for n, field in enumerate(fields))
    sql = f"INSERT INTO {model._meta.db_table} ({names}) SELECT * FROM ROWS(new: {declared}) new"
    return Statement(sql, prepared=True), [(field.attname, _encoder_of(field)) for field in fields]


def _type_of(field: "models.Field[Any, Any]") -> str:
    stored = field.target_field if isinstance(field, models.ForeignKey) else field
    return next(name for kind, name in _TYPES.items() if isinstance(stored, kind))


def _encoder_of(field: "models.Field[Any, Any]") -> Callable[[Any], Any]:
    if isinstance(field, models.JSONField):
        encoder = (field.encoder or json.JSONEncoder)()
        return lambda value: msgspec.Raw(encoder.encode(value))
    if isinstance(field, models.DateTimeField):
        return lambda value: value and value.astimezone(UTC)
    return field.get_prep_value
