"""The delivery log and a delivery's page."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, cast
from uuid import UUID

from django.conf import settings
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django_stubs_ext import StrOrPromise

from apikeys.admin.ownership import READ_ONLY, is_locked
from tenants.admin.access import AdminRequest
from tenants.admin.base import CityModelAdmin
from tenants.admin.dashboard import Panel
from tenants.admin.display import exact_time, link, relative_time
from tenants.admin.lists import BEFORE, PeriodFilter
from tenants.admin.pages import ChangePage
from tenants.admin.sites import city_site
from tenants.errors import Conflict
from tenants.ids import parse_public_id
from webhooks.admin import display
from webhooks.admin.calculator import DeliveryCalculator, body_of
from webhooks.admin.delivery_list import DeliveryList, EndpointFilter, TypeFilter
from webhooks.admin.explanations import outcome
from webhooks.admin.live import LiveFragment
from webhooks.deliveries.resending import send_again
from webhooks.destinations.http.profiles import PROFILES, Secret, Signing, new_secret
from webhooks.models import DELIVERY_PREFIX, EVENT_PREFIX, Delivery


class Resend(ChangePage):
    name = "resend"
    title = _("Send again now")
    intro = _("The event keeps its id, so a receiver that already has it can tell.")
    success = _("The event is being sent.")
    tone = "primary"

    @classmethod
    def is_available(cls, request: AdminRequest, delivery: Delivery) -> bool:
        return not (delivery.probe or delivery.endpoint.deleted_at or is_locked(request, delivery.endpoint))

    def perform(self, form: Any) -> Delivery:
        return send_again(self.object, actor=self.request.actor)


def _standing(request: AdminRequest, delivery: Delivery) -> dict[str, Any]:
    due = delivery.next_attempt_at
    is_due = due and due <= timezone.now()
    return {"delivery": delivery, "is_due": is_due, "failure": display.failure_of(request, delivery)}


def _of_event(event_id: UUID) -> Iterable[tuple[UUID, UUID]]:
    """Each delivery's id and endpoint. With no further condition, only the event's index can serve."""
    return Delivery.objects.filter(event=event_id).values_list("id", "endpoint")


def _attempts(request: AdminRequest, delivery: Delivery) -> dict[str, Any]:
    copies = [one for one, to in _of_event(delivery.event_id) if to == delivery.endpoint_id and one != delivery.id]
    return {
        "delivery": delivery,
        "attempts": [(display.started_at(attempt), outcome(attempt), attempt) for attempt in delivery.attempts],
        "remaining": len(PROFILES[delivery.endpoint.profile].waits) + 1 - delivery.failures,
        "rows": display.summaries(sorted(copies)[-10:]),
    }


def _request(request: AdminRequest, delivery: Delivery) -> dict[str, Any]:
    endpoint, message = delivery.endpoint, delivery.event.message(with_personal=False)
    # What differs between two signings is made anew for each attempt, and is stored nowhere.
    one, other = (
        PROFILES[endpoint.profile].headers(message, b"", Signing(settings.STADTTOR_BRAND, [Secret(new_secret())], time))
        for time in (0, 1)
    )
    headers = {name: value if value == other[name] else "…" for name, value in one.items()}
    return {"delivery": delivery, "headers": dict.fromkeys(endpoint.headers, "…") | headers, "body": body_of(delivery)}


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
    fields = ["state", "about", "endpoint_link", "time", "identifiers"]
    pages = [Resend, DeliveryCalculator, LiveFragment]
    notices = [Panel("webhooks/delivery_standing.html", _standing)]
    panels = [Panel("webhooks/attempts.html", _attempts), Panel("webhooks/request.html", _request)]

    class Media:
        js = ["webhooks/refresh.js"]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[DeliveryList]:
        return DeliveryList

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Delivery], search_term: str) -> Any:
        if text := search_term.strip():
            wanted = Q(id=parse_public_id(DELIVERY_PREFIX, text))
            if event_id := parse_public_id(EVENT_PREFIX, text):
                wanted = Q(id__in=[one for one, _endpoint in _of_event(event_id)])
            queryset = queryset.filter(wanted)
        return queryset, False

    def object_title(self, obj: Delivery) -> str:
        return _("Delivery of %(type)s") % {"type": obj.event.type}

    @admin.action(description=_("Send the ticked ones again"))
    def resend(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> None:
        """At most a page. For more there is the endpoint's recovery, which works in the background."""
        asker, sent, refusals = cast(AdminRequest, request), 0, Counter[str]()
        for delivery in queryset[: self.list_per_page][::-1]:
            try:
                if is_locked(asker, delivery.endpoint):
                    raise Conflict(READ_ONLY)
                send_again(delivery, actor=asker.actor)
                sent += 1
            except ValidationError as error:
                refusals.update(error.messages)
        if sent:
            text = ngettext("%(count)d event is being sent.", "%(count)d events are being sent.", sent)
            messages.success(request, text % {"count": sent})
        for reason, count in refusals.items():
            messages.warning(request, _("Not sent (%(count)d): %(reason)s") % {"count": count, "reason": reason})

    @admin.display(description=_("time"))
    def time(self, delivery: Delivery) -> str:
        return format_html('<span class="nowrap">{}</span>', exact_time(delivery.created_at))

    @admin.display(description=_("event"))
    def event_type(self, delivery: Delivery) -> str:
        return format_html("<code>{}</code>", delivery.event.type)

    @admin.display(description=_("event"))
    def about(self, delivery: Delivery) -> str:
        return display.pattern_label(delivery.event.type)

    @admin.display(description=_("endpoint"))
    def receiver(self, delivery: Delivery) -> str:
        return str(delivery.endpoint)

    @admin.display(description=_("endpoint"))
    def endpoint_link(self, delivery: Delivery) -> str:
        return str(delivery.endpoint) if delivery.endpoint.deleted_at else link(delivery.endpoint)

    @admin.display(description=_("status"))
    def state(self, delivery: Delivery) -> str:
        return display.delivery_status(delivery)

    @admin.display(description=_("last answer"))
    def last_answer(self, delivery: Delivery) -> str:
        return display.last_outcome(delivery)

    @admin.display(description=_("next attempt"))
    def next_attempt(self, delivery: Delivery) -> StrOrPromise:
        return relative_time(delivery.next_attempt_at)

    @admin.display(description=_("event and delivery id"))
    def identifiers(self, delivery: Delivery) -> str:
        return format_html("<code>{}</code><br><code>{}</code>", delivery.event.public_id, delivery.public_id)
