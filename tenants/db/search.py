"""`icontains` that ignores case in every alphabet, for all searches at once.

SQLite's LIKE folds only ASCII, and so does PostgreSQL in a database with the C locale: "öl" would miss "Ölhafen".
"""

import re
from collections.abc import Callable
from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import lookups
from django.db.models.sql.compiler import SQLCompiler


class IContains(lookups.IContains):
    def as_sql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> tuple[str, Any]:
        if not isinstance(self.rhs, str) or self.rhs.isascii():
            return super().as_sql(compiler, connection)
        column, params = compiler.compile(self.lhs)
        if connection.vendor == "sqlite":
            pattern = _in_any_case(self.rhs, escape=lambda char: f"[{char}]" if char in "*?[" else char)
            return f"{column} GLOB %s", [*params, f"*{pattern}*"]
        return f"{column} ~ %s", [*params, _in_any_case(self.rhs, escape=re.escape)]


def _in_any_case(text: str, escape: Callable[[str], str]) -> str:
    """Each letter becomes a class of its spellings, which GLOB and regular expressions write alike."""
    parts = []
    for char in text:
        spellings = sorted({form for form in (char, char.lower(), char.upper()) if len(form) == 1})
        parts.append(f"[{''.join(spellings)}]" if len(spellings) > 1 else escape(char))
    return "".join(parts)


def install() -> None:
    for field in (models.CharField, models.TextField):
        field.register_lookup(IContains)
