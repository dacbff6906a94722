"""The delivery that blocks an ordered endpoint, and skipping it."""

from collections.abc import Iterable
from uuid import UUID

from django.db import transaction
from django.utils.translation import gettext_lazy as _

from tenants import changes
from tenants.audit import Action, Actor
from tenants.db import clock
from tenants.db.sql import Statement, rows
from tenants.errors import Conflict
from webhooks.dispatch.line import front_of_line
from webhooks.dispatch.wakeups import wake
from webhooks.events.feed import assign_positions
from webhooks.models import Delivery, Endpoint, EndpointState

SKIPPED = Action("delivery.skipped", _("Delivery skipped"))

_WITH_A_LINE = Statement(
    """
    SELECT wanted.id FROM ROWS(endpoints: id uuid) wanted WHERE coalesce(
        (
            SELECT id FROM webhooks_delivery WHERE endpoint_id = wanted.id AND next_attempt_at IS NOT NULL
            ORDER BY next_attempt_at LIMIT 1
        ),
        (
            SELECT id FROM webhooks_delivery
            WHERE endpoint_id = wanted.id AND (status = 'failed' OR status = 'held') AND resolution = ''
            ORDER BY id LIMIT 1
        )
    ) IS NOT NULL
    """,
    by_index=True,
)


def blocking_delivery(endpoint: Endpoint) -> Delivery | None:
    """The first in an ordered endpoint's line, if it is held or an attempt at it has failed."""
    first = _first_in_line(endpoint) if endpoint.ordered else None
    return first if first and (first.is_missed or first.failures) else None


def blocking_deliveries(endpoints: Iterable[Endpoint]) -> dict[UUID, Delivery | None]:
    """For a list. One statement rules out the endpoints that have nothing to send, which are most."""
    ordered = {endpoint.id: endpoint for endpoint in endpoints if endpoint.ordered}
    busy = _WITH_A_LINE.fetch(tuple[UUID], endpoints=rows((one,) for one in ordered)) if ordered else []
    return {one: blocking_delivery(ordered[one]) for (one,) in busy}


def blocked_by(delivery: Delivery) -> Delivery | None:
    """The earlier delivery that this one waits for."""
    blocker = blocking_delivery(delivery.endpoint) if delivery.is_in_line else None
    return None if blocker == delivery else blocker


@transaction.atomic
def skip_delivery(delivery: Delivery, *, actor: Actor) -> Delivery:
    """Cancel the delivery that blocks its endpoint. The next one is due at once."""
    endpoint = changes.lock(delivery.endpoint)
    if not endpoint.ordered:
        raise Conflict(_("Only a delivery to an endpoint that gets its events in order can be skipped."))
    blocker = blocking_delivery(endpoint)
    # It is locked only now: a send loop that is recording must not wait while the line is walked.
    if blocker != delivery or not changes.lock(delivery).is_in_line:
        if blocker in (None, delivery):
            raise Conflict(_("No delivery blocks this endpoint, so there is none to skip."))
        raise Conflict(_("Only the delivery that blocks can be skipped. That is %(id)s.") % {"id": blocker})
    changes.update(delivery, {"status": Delivery.Status.CANCELLED.value, "next_attempt_at": None}, SKIPPED, actor)
    now = clock.now()
    if following := _first_in_line(endpoint):  # it may have failed in the same batch, and wait for its retry
        Delivery.objects.filter(pk=following.pk, next_attempt_at__gt=now).update(next_attempt_at=now)
    wake(endpoint.municipality_id, [endpoint.id], now)
    return delivery


def _first_in_line(endpoint: Endpoint) -> Delivery | None:
    after = EndpointState.objects.filter(pk=endpoint.pk).values_list("settled_through", flat=True).first() or 0
    may_be_unplaced = True
    while not (front := front_of_line(endpoint.municipality_id, endpoint.id, after, 1)).rows:
        after = front.settled_through
        if front.is_whole:
            if not may_be_unplaced:
                return None
            may_be_unplaced = assign_positions()
    return endpoint.deliveries.filter(pk=front.rows[0].delivery_id).first()
