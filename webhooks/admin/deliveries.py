"""The delivery log and a delivery's page."""

from collections import Counter
from typing import Any, cast

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apikeys.admin.ownership import READ_ONLY, is_locked, may_change
from apikeys.models import ApiKey
from tenants.admin.access import AdminRequest
from tenants.admin.base import CityModelAdmin
from tenants.admin.dashboard import Panel
from tenants.admin.display import exact_time, link, relative_time
from tenants.admin.lists import BEFORE, PeriodFilter
from tenants.admin.sites import city_site
from tenants.db import clock
from tenants.errors import Conflict
from tenants.ids import parse_public_id
from webhooks.admin import delivery_display, display, holdups, sent
from webhooks.admin.activity import ActivityFragment
from webhooks.admin.calculator import DeliveryCalculator
from webhooks.admin.delivery_list import DeliveryList, EndpointFilter, TypeFilter
from webhooks.admin.delivery_pages import Resend, Skip, copies_of
from webhooks.admin.explanations import outcome
from webhooks.deliveries.log import deliveries_of_event
from webhooks.deliveries.ordering import blocked_by
from webhooks.deliveries.resending import send_again
from webhooks.models import DELIVERY_PREFIX, EVENT_PREFIX, Delivery


def _standing(request: AdminRequest, delivery: Any) -> dict[str, Any]:
    due, endpoint = delivery.next_attempt_at, delivery.endpoint
    blocker = None if endpoint.deleted_at else blocked_by(delivery)
    is_due = due and due <= clock.now() and not endpoint.deleted_at and not blocker
    failure = None if delivery.is_made_good else delivery_display.failure_of(request, delivery)
    holdup = is_due and (holdups.no_worker() or holdups.pause_of(endpoint) or holdups.pace_of(endpoint))
    return {
        **holdups.blockage(blocker),
        "delivery": delivery,
        "may_change": may_change(request, endpoint),
        "is_due": is_due,
        "holdup": holdup,
        "failure": failure,
    }


def _attempts(request: AdminRequest, delivery: Delivery) -> dict[str, Any]:
    return {
        "delivery": delivery,
        "attempts": [
            (delivery_display.started_at(attempt), outcome(attempt), attempt) for attempt in delivery.attempts
        ],
        # An answer may repeat the URL's token in any encoding, or a part of it, so masking could not be trusted.
        "shows_answers": may_change(request, delivery.endpoint),
        "remaining": len(holdups.limits_of(delivery.endpoint).retry_waits) + 1 - delivery.failures,
        "rows": delivery_display.summaries(copies_of(delivery)[-10:]),
    }


@admin.register(Delivery, site=city_site)
class DeliveryAdmin(CityModelAdmin[Delivery]):
    intro = _("Each event that was sent to an endpoint, or is still to be. Open one to see why it did not arrive.")
    empty_text = _("Nothing has been sent yet.")
    menu_order = 21
    change_list_template = "webhooks/delivery_list.html"
    list_display = ["time", "event_type", "receiver", "state", "last_answer", "next_attempt"]
    list_filter = ["status", EndpointFilter, TypeFilter, PeriodFilter]
    link_filters = [BEFORE]
    search_fields = ["id"]
    search_help_text = _("Event id (evt_…) or delivery id")
    ordering = ["-id"]
    sortable_by = ()
    actions = ["resend"]
    fields = ["state", "about", "publisher", "endpoint_link", "time", "identifiers"]
    application_field = "endpoint__application"
    # Not the publisher, which may be another vendor.
    integrator_fields = [*list_display, *list_filter, BEFORE, "id", "resend", "about", "endpoint_link", "identifiers"]
    pages = [Resend, Skip, DeliveryCalculator, ActivityFragment]
    notices = [Panel("webhooks/delivery_standing.html", _standing, for_integrators=True)]
    panels = [
        Panel("webhooks/attempts.html", _attempts, for_integrators=True),
        Panel("webhooks/request.html", sent.panel, for_integrators=True),
    ]

    class Media:
        js = ["webhooks/refresh.js"]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[DeliveryList]:
        return DeliveryList

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Delivery], search_term: str) -> Any:
        if text := search_term.strip():
            wanted = Q(id=parse_public_id(DELIVERY_PREFIX, text))
            if event_id := parse_public_id(EVENT_PREFIX, text):
                wanted = Q(id__in=[one for one, _endpoint in deliveries_of_event(event_id)])
            queryset = queryset.filter(wanted)
        return queryset, False

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Delivery:
        found = delivery_display.with_outcome_of_resends([super().get_object(request, object_id)])
        return cast(Delivery, delivery_display.with_expected_attempt(found)[0])

    def object_title(self, obj: Delivery) -> str:
        return _("Delivery of %(type)s") % {"type": obj.event.type}

    @admin.action(description=_("Send the ticked ones again"))
    def resend(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> None:
        """At most a page. For more there is the endpoint's recovery, which works in the background."""
        asker, queued, refusals = cast(AdminRequest, request), 0, Counter[str]()
        ticked = list(queryset[: self.list_per_page + 1])
        if len(ticked) > self.list_per_page:
            text = _("Only the newest %(count)d were taken. For more, use “Send missed events” on the endpoint's page.")
            messages.warning(request, text % {"count": self.list_per_page})
        # An event goes to an endpoint once, however many of its deliveries are ticked.
        newest = {(one.event_id, one.endpoint_id): one for one in ticked[: self.list_per_page][::-1]}
        for delivery in newest.values():
            try:
                if is_locked(asker, delivery.endpoint):
                    raise Conflict(READ_ONLY)
                send_again(delivery, actor=asker.actor)
                queued += 1
            except ValidationError as error:
                refusals.update(error.messages)
        if queued:
            holdups.report_queued(request, events=queued)
        for reason, count in refusals.items():
            messages.warning(request, _("Not sent (%(count)d): %(reason)s") % {"count": count, "reason": reason})

    @admin.display(description=_("time"))
    def time(self, delivery: Delivery) -> str:
        return format_html('<span class="nowrap">{}</span>', exact_time(delivery.created_at))

    @admin.display(description=_("event"))
    def event_type(self, delivery: Delivery) -> str:
        return delivery_display.event_label(delivery.event)

    @admin.display(description=_("event"))
    def about(self, delivery: Delivery) -> str:
        return format_html("{} {}", display.describe(delivery.event.type), delivery_display.event_label(delivery.event))

    @admin.display(description=_("published by"))
    def publisher(self, delivery: Delivery) -> StrOrPromise:
        event = delivery.event
        if event.publisher is None:
            return _("The operator's backend") if event.publisher_key else _("This service itself")
        key = ApiKey.objects.filter(pk=event.publisher_key).first()
        return format_html("{} ({})", link(event.publisher), link(key)) if key else link(event.publisher)

    @admin.display(description=_("endpoint"))
    def receiver(self, delivery: Delivery) -> str:
        return str(delivery.endpoint)

    @admin.display(description=_("endpoint"))
    def endpoint_link(self, delivery: Delivery) -> str:
        return str(delivery.endpoint) if delivery.endpoint.deleted_at else link(delivery.endpoint)

    @admin.display(description=_("status"))
    def state(self, delivery: Delivery) -> str:
        return delivery_display.delivery_status(delivery)

    @admin.display(description=_("last answer"))
    def last_answer(self, delivery: Delivery) -> str:
        return delivery_display.last_outcome(delivery)

    @admin.display(description=_("next attempt"))
    def next_attempt(self, delivery: Any) -> StrOrPromise:
        return _("after an earlier event") if delivery.is_blocked else relative_time(delivery.expected_at)

    @admin.display(description=_("event and delivery id"))
    def identifiers(self, delivery: Delivery) -> str:
        return format_html("<code>{}</code><br><code>{}</code>", delivery.event.public_id, delivery.public_id)
