"""How endpoints, deliveries and attempts appear on several pages."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Prefetch, QuerySet
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.translation import gettext as _

from tenants.admin.access import AdminRequest
from tenants.admin.display import Tone, badge
from webhooks.admin.explanations import explain, outcome
from webhooks.endpoints.who_receives_what import Access, Status, access_of
from webhooks.events import catalog
from webhooks.models import Attempt, Delivery, Endpoint, Event

_TONES: dict[str, Tone] = {
    Delivery.Status.SUCCEEDED: "good",
    Delivery.Status.PENDING: "info",
    Delivery.Status.FAILED: "bad",
    Delivery.Status.HELD: "warning",
}


def describe(pattern: str) -> str:
    if pattern in catalog.event_types:
        return str(catalog.event_types[pattern].description)
    if pattern == catalog.TEST_TYPE:
        return str(catalog.TEST_DESCRIPTION)
    if pattern == catalog.EVERYTHING:
        return str(_("All events that it may receive, future types included"))
    return str(_("All events of this group") if pattern.endswith("*") else _("A type that no longer exists"))


def pattern_label(pattern: str) -> str:
    return format_html('{} <code class="quiet">{}</code>', describe(pattern), pattern.lstrip(catalog.EVERYTHING))


def with_access(endpoints: Iterable[Any]) -> list[Any]:
    """Gives each its `access`, in one statement, and drops those that were deleted meanwhile."""
    found = list(endpoints)
    accesses = access_of(endpoint.id for endpoint in found)
    for endpoint in found:
        endpoint.access = accesses.get(endpoint.id)
    return [endpoint for endpoint in found if endpoint.access]


def endpoint_status(endpoint: Any) -> str:
    access: Access = endpoint.access
    if access.status != Status.ENABLED:
        return badge(access.status.label, "neutral" if access.reason == Endpoint.DisabledBy.REQUEST else "warning")
    return badge(_("Failing"), "bad") if endpoint.state.failing_since else badge(access.status.label, "good")


def for_listing(deliveries: QuerySet[Delivery]) -> list[Delivery]:
    """Newest first. A join or an ORDER BY could tempt the planner away from the few ids that these are confined to."""
    found = deliveries.order_by().prefetch_related(
        Prefetch("event", Event.objects.only("type", "livemode")),
        Prefetch("endpoint", Endpoint.objects.only("url", "description")),
    )
    return sorted(found, key=lambda delivery: delivery.id, reverse=True)


def delivery_status(delivery: Delivery) -> str:
    if delivery.probe:  # for two of the three, failing is the right result
        return badge(_("Receiver check"))
    if delivery.status == Delivery.Status.PENDING and delivery.attempts:
        return badge(_("Will be retried"), "warning")
    return badge(delivery.get_status_display(), _TONES.get(delivery.status, "neutral"))


def last_outcome(delivery: Delivery) -> str:
    return outcome(delivery.attempts[-1]) if delivery.attempts else "–"


def summaries(ids: Iterable[UUID]) -> list[tuple[Delivery, str, str]]:
    """Rows for webhooks/delivery_table.html."""
    return [(d, delivery_status(d), last_outcome(d)) for d in for_listing(Delivery.objects.filter(id__in=ids))]


def started_at(attempt: Attempt) -> datetime:
    return datetime.fromisoformat(attempt["started_at"])


def failure_of(request: AdminRequest, delivery: Delivery | None) -> dict[str, Any] | None:
    """What webhooks/failure.html needs, if the delivery's last attempt failed."""
    if not (delivery and delivery.attempts) or delivery.probe:
        return None
    attempt = delivery.attempts[-1]
    if not (explanation := explain(attempt)):
        return None
    facts = {"delivery": delivery, "explanation": explanation, "outcome": outcome(attempt), "at": started_at(attempt)}
    # The note leaves the house, so it has no URL path, no description and nothing that the receiver answered.
    return {**facts, "note": render_to_string("webhooks/note.txt", {**facts, "city": request.city}).strip()}
