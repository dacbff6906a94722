"""Which of an endpoint's loaded deliveries share a request."""

from collections.abc import Sequence

from webhooks.destinations.interface import Limits
from webhooks.dispatch.attempts import LoadedDelivery

_ENVELOPE_BYTES = 300
"""More than any profile adds to an event's type and data."""


def into_requests(deliveries: Sequence[LoadedDelivery], limits: Limits) -> list[list[LoadedDelivery]]:
    """They keep their order. A test or a resend goes alone, since a probe is signed in its own way."""
    if limits.batch_size == 1:
        return [[delivery] for delivery in deliveries]
    requests: list[list[LoadedDelivery]] = []
    room = 0
    for delivery in deliveries:
        size, goes_alone = _size(delivery), delivery.out_of_turn or bool(delivery.probe)
        if goes_alone or size > room or len(requests[-1]) == limits.batch_size:
            requests.append([])
            room = 0 if goes_alone else limits.batch_bytes
        requests[-1].append(delivery)
        room -= size
    return requests


def _size(delivery: LoadedDelivery) -> int:
    """The personal fields are still encrypted, and so longer than they will be."""
    message = delivery.message
    return len(message.data.encode()) + len(delivery.personal) + len(message.type) + _ENVELOPE_BYTES
