"""Publishing in the project's own transaction."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from stadttor_client.django.models import OutboxEvent
from stadttor_client.transport import to_json


def publish(
    city: str | UUID,
    type: str,
    data: Mapping[str, Any],
    *,
    livemode: bool = True,
    occurred_at: datetime | None = None,
    external_id: str | None = None,
    using: str | None = None,
) -> OutboxEvent:
    """Write an event to the outbox, for the city with that slug or id. It does not wait for Stadttor.

    A rollback of the caller's transaction sends nothing. After a commit, `stadttor_relay` sends it. `using` names the
    database of that transaction, if it is not the default one.
    """
    if not (city and isinstance(city, str | UUID)):
        raise TypeError("city must be the city's slug or id in Stadttor.")
    if not isinstance(data, Mapping):
        raise TypeError("data must be a dict.")
    if occurred_at and occurred_at.tzinfo is None:
        raise ValueError("occurred_at must have a time zone.")
    entry = {
        "city": city,
        "type": type,
        "data": dict(data),
        "livemode": livemode,
        "occurred_at": occurred_at or datetime.now(UTC),
        # By this, Stadttor knows an event that is sent a second time.
        "external_id": external_id or uuid4(),
    }
    return OutboxEvent.objects.using(using).create(entry=to_json(entry))
