"""How deliveries and their attempts appear on several pages."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Prefetch, QuerySet
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.translation import gettext as _

from apikeys.admin.ownership import may_change
from tenants.admin.access import AdminRequest
from tenants.admin.display import Tone, badge
from webhooks.admin.display import sender_addresses
from webhooks.admin.explanations import explain, outcome
from webhooks.admin.holdups import pause_ends
from webhooks.deliveries.ordering import blocking_delivery
from webhooks.deliveries.requests_made import last_request
from webhooks.models import Attempt, Delivery, Endpoint, Event

_TONES: dict[str, Tone] = {
    Delivery.Status.SUCCEEDED: "good",
    Delivery.Status.PENDING: "info",
    Delivery.Status.FAILED: "bad",
    Delivery.Status.HELD: "warning",
}
_GIVEN_UP = (Delivery.Status.FAILED, Delivery.Status.HELD)


def with_expected_attempt(deliveries: list[Any]) -> list[Any]:
    """Gives each the time `expected_at` of its next attempt, which a receiver's pause puts off.

    One that `is_blocked` by an earlier event has no such time.
    """
    ends = pause_ends({one.endpoint_id for one in deliveries})
    waiting = {one.endpoint for one in deliveries if one.next_attempt_at and one.endpoint.ordered}
    blockers = {endpoint.id: blocking_delivery(endpoint) for endpoint in waiting}
    for delivery in deliveries:
        due, blocker = delivery.next_attempt_at, blockers.get(delivery.endpoint_id)
        delivery.is_blocked = bool(due and blocker and blocker != delivery and delivery.is_in_line)
        delivery.expected_at = None if delivery.is_blocked else due and max(due, ends.get(delivery.endpoint_id, due))
    return deliveries


def for_listing(deliveries: QuerySet[Delivery]) -> list[Delivery]:
    """Newest first. A join or an ORDER BY could tempt the planner away from the few ids that these are confined to."""
    found = deliveries.order_by().prefetch_related(
        Prefetch("event", Event.objects.only("type", "livemode")),
        Prefetch("endpoint", Endpoint.objects.only("municipality", "url", "kind", "description", "ordered")),
    )
    return with_outcome_of_resends(sorted(found, key=lambda delivery: delivery.id, reverse=True))


def with_outcome_of_resends(deliveries: list[Any]) -> list[Any]:
    """Tells each whether it `is_made_good`: its event has reached the endpoint with a later delivery."""
    events = {one.event_id for one in deliveries if one.resolution == Delivery.Resolution.RESENT}
    # Filtered here, so that only the event's index can serve.
    related = sorted(Delivery.objects.filter(event__in=events).values_list("id", "event", "endpoint", "status"))
    arrived = {(event, to): one for one, event, to, status in related if status == Delivery.Status.SUCCEEDED}
    for delivery in deliveries:
        latest = arrived.get((delivery.event_id, delivery.endpoint_id), delivery.id)
        delivery.is_made_good = delivery.status in _GIVEN_UP and latest > delivery.id
    return deliveries


def delivery_status(delivery: Any) -> str:
    if delivery.probe:  # for two of the three, failing is the right result
        return badge(_("Receiver check"))
    if delivery.status == Delivery.Status.PENDING and delivery.attempts:
        return badge(_("Will be retried"), "warning")
    if delivery.is_made_good:
        return badge(_("Made good"), "good")
    if delivery.status in _GIVEN_UP and delivery.resolution not in ("", Delivery.Resolution.TEST):
        return badge(delivery.get_resolution_display())
    return badge(delivery.get_status_display(), _TONES.get(delivery.status, "neutral"))


def event_label(event: Event) -> str:
    """Its type, with a mark if it is not real."""
    return format_html("<code>{}</code> {}", event.type, "" if event.livemode else badge(_("Test")))


def last_outcome(delivery: Delivery) -> str:
    return outcome(delivery.attempts[-1]) if delivery.attempts else "–"


def summaries(ids: Iterable[UUID]) -> list[tuple[Delivery, str, str, str]]:
    """Rows for webhooks/delivery_table.html."""
    deliveries = for_listing(Delivery.objects.filter(id__in=ids))
    return [(one, event_label(one.event), delivery_status(one), last_outcome(one)) for one in deliveries]


def started_at(attempt: Attempt) -> datetime:
    return datetime.fromisoformat(attempt["started_at"])


def failure_of(request: AdminRequest, delivery: Delivery | None) -> dict[str, Any] | None:
    """What webhooks/failure.html needs, if the delivery's last attempt failed."""
    if not (delivery and delivery.attempts) or delivery.probe:
        return None
    attempt = delivery.attempts[-1]
    if not (explanation := explain(attempt, delivery.endpoint.destination_kind)):
        return None
    facts = {"delivery": delivery, "explanation": explanation, "outcome": outcome(attempt), "at": started_at(attempt)}
    # The note leaves the house, so it has no URL path, no description and nothing that the receiver answered.
    context = {**facts, "city": request.city, "called": last_request(delivery).revision}
    context["senders"] = sender_addresses(delivery.endpoint)
    detail = attempt["error"] and may_change(request, delivery.endpoint) and attempt["response_excerpt"]
    return {**facts, "detail": detail, "note": render_to_string("webhooks/note.txt", context).strip()}
