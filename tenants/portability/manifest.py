"""The export's table of contents. docs/moving.md describes the format."""

from datetime import datetime
from uuid import UUID

import msgspec

NAME = "manifest.json"
FORMAT = 1


class TableEntry(msgspec.Struct):
    file: str
    columns: dict[str, str]
    """Each column's Django field type, by its name."""
    rows: int = 0
    id_range: tuple[int, int] | None = None
    """The lowest and highest id, where the database counts them up."""


class Member(msgspec.Struct, omit_defaults=True):
    email: str
    role: str
    application: UUID | None = None
    """An integrator's."""


class Versioned(msgspec.Struct):
    """What the manifest of every format has."""

    format: int


class Manifest(Versioned):
    city_id: UUID
    slug: str
    exported_at: datetime
    with_secrets: bool
    plan: dict[str, object]
    members: list[Member]
    tables: dict[str, TableEntry]
