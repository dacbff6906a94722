"""Model instances from plain SQL, for the look-ups that every availability request and booking makes.

Building an ORM query costs several times as much as running a prepared one.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Generic, TypeVar

import msgspec
from django.db import DEFAULT_DB_ALIAS, models

M = TypeVar("M", bound=models.Model)

Row = tuple[Any, ...]


class Columns(Generic[M]):
    """A model's columns in a statement. As text, it is their list for `SELECT`."""

    def __init__(self, model: type[M], alias: str) -> None:
        fields: list[Any] = list(model._meta.concrete_fields)
        self._model = model
        self._names = [field.attname for field in fields]
        self._text = ", ".join(f'{alias}."{field.column}"' for field in fields)
        self._readers: list[Callable[[Any], Any]] = [
            msgspec.json.decode if isinstance(field, models.JSONField) else field.to_python for field in fields
        ]

    def __str__(self) -> str:
        return self._text

    def take(self, row: Iterator[Any]) -> M:
        """The instance that the row's next values describe."""
        pairs = zip(self._readers, islice(row, len(self._readers)), strict=True)
        values = [None if value is None else read(value) for read, value in pairs]
        return self._model.from_db(DEFAULT_DB_ALIAS, self._names, values)
