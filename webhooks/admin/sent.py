"""What a delivery's page shows of the requests or messages that were sent."""

from datetime import datetime
from typing import Any, NamedTuple

from apikeys.admin.ownership import may_change
from tenants.admin.access import AdminRequest
from webhooks.admin.delivery_display import started_at
from webhooks.admin.integrators import may_read_type
from webhooks.deliveries.requests_made import Request, requests_of
from webhooks.destinations.kind import Readers
from webhooks.models import Delivery


class Sent(NamedTuple):
    made: Request
    body: str | None
    """None if the reader may not see it."""

    @property
    def first_attempt_at(self) -> datetime | None:
        return started_at(self.made.attempts[0]) if self.made.attempts else None


def sent_for(request: AdminRequest, delivery: Delivery) -> list[Sent]:
    """Newest first."""
    return [Sent(made, _body(request, delivery, made)) for made in reversed(requests_of(delivery))]


def _is_readable(request: AdminRequest, delivery: Delivery) -> bool:
    """An event is also logged, as held, for an endpoint whose application may not read it."""
    return may_read_type(request, delivery.event.type, livemode=delivery.endpoint.livemode)


def _body(request: AdminRequest, delivery: Delivery, made: Request) -> str | None:
    if not _is_readable(request, delivery):
        return None
    if show := delivery.endpoint.destination_kind.show:
        readers = Readers(made.revision.language, request.city.name, request.city.zone)
        return show(made.event.message(with_personal=False), readers, made.batch_size or 1)
    return None if made.revision.template and not may_change(request, delivery.endpoint) else made.body


def panel(request: AdminRequest, delivery: Delivery) -> dict[str, Any]:
    return {
        "delivery": delivery,
        "kind": delivery.endpoint.destination_kind,
        "requests": sent_for(request, delivery),
        "is_readable": _is_readable(request, delivery),
    }
