from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import msgspec
from django.utils import timezone

_readers_zone: ContextVar[ZoneInfo | None] = ContextVar("readers_zone", default=None)


@contextmanager
def shown_in(zone: ZoneInfo) -> Iterator[None]:
    """Django's active time zone, and `readers_zone`."""
    token = _readers_zone.set(zone)
    try:
        with timezone.override(zone):
            yield
    finally:
        _readers_zone.reset(token)


def readers_zone() -> ZoneInfo | None:
    """The city's, on its admin pages. Django cannot say whether its default zone was chosen or none was."""
    return _readers_zone.get()


def rfc3339(moment: datetime) -> str:
    """The product's own timestamps: UTC, with milliseconds and `Z`."""
    text: str = msgspec.to_builtins(moment.astimezone(UTC))  # in a quarter of the time of `isoformat`
    return f"{text[:23]}Z" if moment.microsecond else f"{text[:19]}.000Z"


def rfc3339_or_none(moment: datetime | None) -> str | None:
    return rfc3339(moment) if moment else None
