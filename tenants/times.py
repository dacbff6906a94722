from datetime import UTC, datetime

import msgspec


def rfc3339(moment: datetime) -> str:
    """The product's own timestamps: UTC, with milliseconds and `Z`."""
    text: str = msgspec.to_builtins(moment.astimezone(UTC))  # in a quarter of the time of `isoformat`
    return f"{text[:23]}Z" if moment.microsecond else f"{text[:19]}.000Z"


def rfc3339_or_none(moment: datetime | None) -> str | None:
    return rfc3339(moment) if moment else None
