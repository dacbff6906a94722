"""How endpoints and their events appear on several pages."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.utils.formats import number_format
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from tenants.admin.display import badge, day_of
from webhooks.deliveries import missed, retention
from webhooks.endpoints.who_receives_what import Access, Status, access_of
from webhooks.events import catalog
from webhooks.models import Endpoint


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


def sender_addresses(endpoint: Endpoint) -> list[str]:
    """Mail leaves by the mail server instead."""
    return [] if endpoint.destination_kind.asks_consent else list(settings.STADTTOR_SENDER_ADDRESSES)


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
