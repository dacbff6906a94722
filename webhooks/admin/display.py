"""How endpoints, deliveries and attempts appear on several pages."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.formats import number_format
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apikeys.admin.ownership import may_change
from tenants.admin.access import AdminRequest
from tenants.admin.display import Tone, badge, day_of, exact_time
from tenants.db import clock
from webhooks.admin.explanations import explain, explain_blocker, outcome
from webhooks.deliveries import missed, retention
from webhooks.deliveries.ordering import blocking_delivery
from webhooks.deliveries.queue_health import live_workers
from webhooks.deliveries.requests_made import last_request
from webhooks.destinations.config import load_configs
from webhooks.destinations.interface import Limits
from webhooks.destinations.kinds import destination_for
from webhooks.endpoints.who_receives_what import Access, Status, access_of
from webhooks.events import catalog
from webhooks.models import Attempt, Delivery, Endpoint, EndpointState, Event

_TONES: dict[str, Tone] = {
    Delivery.Status.SUCCEEDED: "good",
    Delivery.Status.PENDING: "info",
    Delivery.Status.FAILED: "bad",
    Delivery.Status.HELD: "warning",
}
_GIVEN_UP = (Delivery.Status.FAILED, Delivery.Status.HELD)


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
    """Gives each its `access` and what it has `missed`, and drops those that were deleted meanwhile."""
    found = list(endpoints)
    accesses = access_of(endpoint.id for endpoint in found)
    missed_events = missed.missed_by(accesses)
    for endpoint in found:
        endpoint.access, endpoint.missed = accesses.get(endpoint.id), missed_events.get(endpoint.id)
    return [endpoint for endpoint in found if endpoint.access]


def counted(number: int) -> str:
    """A number of missed events, whose counting has a limit."""
    text = number_format(min(number, missed.COUNT_LIMIT), force_grouping=True)
    return text if number <= missed.COUNT_LIMIT else f"{text}+"


def missed_sentence(endpoint: Any) -> str:
    number, since = endpoint.missed
    text = ngettext(
        "“%(endpoint)s” has missed %(count)s event. It will be deleted on %(day)s.",
        "“%(endpoint)s” has missed %(count)s events. The oldest will be deleted on %(day)s.",
        number,
    )
    return text % {"endpoint": endpoint, "count": counted(number), "day": day_of(retention.deletion_of(since))}


def no_worker() -> str:
    """The words for a stopped worker, and nothing while one is running."""
    if live_workers():
        return ""
    return _("Nothing is being sent at present, because no worker is running. Events wait for it. Tell the operator.")


def pause_ends(endpoint_ids: Iterable[UUID]) -> dict[UUID, Any]:
    pausing = EndpointState.objects.filter(endpoint__in=endpoint_ids, not_before__gt=clock.now())
    return dict(pausing.values_list("endpoint", "not_before"))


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


def pause_of(endpoint: Endpoint) -> str:
    """The words for a pause that the receiver has asked for, and nothing outside one."""
    if not (end := pause_ends([endpoint.id]).get(endpoint.id)):
        return ""
    if limits_of(endpoint).gather:
        return _("Events are gathered until %(time)s, and then go in one message.") % {"time": exact_time(end)}
    text = _("The receiver has asked for a pause until %(time)s. Until then it gets only what someone sends by hand.")
    return text % {"time": exact_time(end)}


def pace_of(endpoint: Endpoint) -> str:
    """The words for a rate that holds back the next request, and nothing otherwise."""
    is_paced = EndpointState.objects.filter(pk=endpoint.pk, paced_until__gt=clock.now()).exists()
    if not (is_paced and (rate := limits_of(endpoint).max_per_minute)):
        return ""
    text = ngettext(
        "Waiting for its turn, because the endpoint gets at most %(count)d request a minute.",
        "Waiting for its turn, because the endpoint gets at most %(count)d requests a minute.",
        rate,
    )
    return text % {"count": rate}


def limits_of(endpoint: Endpoint) -> Limits:
    return destination_for(load_configs([endpoint.id])[endpoint.id]).limits


def blockage(blocker: Delivery | None) -> dict[str, Any]:
    """What webhooks/blocked.html needs."""
    return {"blocker": blocker, "blocking": blocker and explain_blocker(blocker)}


def sender_addresses(endpoint: Endpoint) -> list[str]:
    """Mail leaves by the mail server instead."""
    return [] if endpoint.destination_kind.asks_consent else list(settings.STADTTOR_SENDER_ADDRESSES)


def report_queued(request: HttpRequest, *, events: int) -> None:
    """Says that they are being sent only if a worker is there to send them."""
    values = {"count": counted(events)}
    if stopped := no_worker():
        text = ngettext("%(count)s event is queued.", "%(count)s events are queued.", events)
        messages.warning(request, f"{text % values} {stopped}")
    else:
        text = ngettext("%(count)s event is being sent.", "%(count)s events are being sent.", events)
        messages.success(request, text % values)


def endpoint_status(endpoint: Any) -> str:
    if not endpoint.missed:
        return _status_badge(endpoint)
    text = _("%(count)s missed") % {"count": counted(endpoint.missed.number)}
    return format_html("{} {}", _status_badge(endpoint), badge(text, "warning"))


def _status_badge(endpoint: Any) -> str:
    access: Access = endpoint.access
    if isinstance(access.reason, Endpoint.Consent):
        return badge(access.reason.label, "warning")
    if access.status != Status.ENABLED:
        return badge(access.status.label, "neutral" if access.reason == Endpoint.DisabledBy.REQUEST else "warning")
    return badge(_("Failing"), "bad") if endpoint.state.failing_since else badge(access.status.label, "good")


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
