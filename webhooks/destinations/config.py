"""An endpoint's configuration, as far as sending needs it."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from functools import lru_cache
from typing import Any
from uuid import UUID

import msgspec
from django.db import models

from tenants.db.sql import Statement
from tenants.encryption import EncryptedTextField, decrypt
from webhooks.models import Endpoint

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)  # it holds secrets, which must not reach a log
class EndpointConfig:
    """Each field is loaded from the `Endpoint` column of its name, decrypted or parsed as the model's field says.

    So a new option is a field of the model and a line here.
    """

    id: UUID
    application_id: UUID | None
    revision: int
    kind: str
    url: str
    language: str
    profile: str
    ordered: bool
    max_per_minute: int | None
    batch_size: int
    template: str
    headers_json: str
    auth_json: str
    client_certificate_json: str
    ca_certificate: str
    secret: str
    previous_secret: str
    previous_secret_expires_at: datetime | None

    city_slug: str
    city_name: str
    city_timezone: str
    """These three are the city's columns, for templates and for messages that people read."""

    is_damaged: bool = False
    """Not a column: a value could not be decrypted and was left empty, so nothing may be sent."""


_OF_CITY = ("city_slug", "city_name", "city_timezone")
_COLUMNS = {
    field.name: Endpoint._meta.get_field(field.name)
    for field in fields(EndpointConfig)
    if field.name not in (*_OF_CITY, "is_damaged")
}
_SELECT = Statement(
    f"""
    SELECT {", ".join(f"endpoint.{name}" for name in _COLUMNS)}, city.slug, city.name, city.timezone
    FROM webhooks_endpoint endpoint JOIN tenants_municipality city ON city.id = endpoint.municipality_id
    WHERE endpoint.id = ANY(%(ids)s)
    """,
    prepared=True,
    by_index=True,
)


def load_configs(endpoint_ids: Iterable[UUID]) -> dict[UUID, EndpointConfig]:
    """An endpoint that has not changed gives the same object as before."""
    return {config.id: config for config in map(_from_row, _SELECT.fetch(tuple[Any, ...], ids=list(endpoint_ids)))}


@lru_cache(maxsize=4096)  # keyed by the stored values, so a change is seen at once
def _from_row(row: tuple[Any, ...]) -> EndpointConfig:
    values = dict(zip((*_COLUMNS, *_OF_CITY), row, strict=True))
    for name, field in _COLUMNS.items():
        if isinstance(field, EncryptedTextField):
            try:
                values[name] = decrypt(values[name])
            except Exception:  # it must cost this endpoint's attempts, and no other's
                logger.exception("The %s of endpoint %s cannot be decrypted", name, values["id"])
                values |= {name: "", "is_damaged": True}
        elif isinstance(field, models.JSONField) and values[name] is not None:
            values[name] = msgspec.json.decode(values[name])
    return msgspec.convert(values, EndpointConfig, strict=False)
