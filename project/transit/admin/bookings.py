"""The list of bookings, and a booking's page."""

import re
from collections.abc import Iterable
from datetime import timedelta
from itertools import islice
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.contrib.admin.views.main import PAGE_VAR
from django.db import models
from django.http import HttpRequest
from django.utils import formats, timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django_stubs_ext import StrOrPromise

from project.transit.admin import passengers
from project.transit.admin.booking_changes import Cancel, Correct, MarkHandled, SendNews
from project.transit.admin.day_list import DayList
from project.transit.admin.ride_pages import Book, FindRide, RideSuggestions
from project.transit.bookings import privacy, review, sms, telling
from project.transit.models import Booking
from tenants.admin.access import is_administrator
from tenants.admin.base import CityModelAdmin
from tenants.admin.display import badge, link
from tenants.admin.lists import LAST_PAGE
from tenants.admin.sites import city_site

_ID = re.compile(rf"(?:{Booking.ID_PREFIX}_|(?=.{{8}}))([0-9a-f]{{1,32}})")
"""A booking's id or its beginning. Without the prefix it must be too long to be a name."""
_DEPARTURES = ["departure_at", "promised_departure_at"]


def selections() -> dict[str, tuple[StrOrPromise, models.Q]]:
    """What the list can show. The overview counts by the same conditions."""
    live, today = models.Q(livemode=True), timezone.localdate()
    coming = live & review.is_coming(timezone.now())
    unreached = models.Q(sms_status=Booking.Sms.FAILED) & ~models.Q(phone_digest="")  # nobody can call an erased number
    return {
        "today": (_("Today"), live & models.Q(date=today)),
        "tomorrow": (_("Tomorrow"), live & models.Q(date=today + timedelta(days=1))),
        "coming": (_("Still to come"), coming),
        "flagged": (_("Affected by a timetable change"), coming & models.Q(needs_attention=True)),
        "sms_failed": (_("SMS not delivered"), coming & unreached),
        "test": (_("Test bookings"), ~live),
    }


class Selection(admin.SimpleListFilter):
    title = _("selection")
    parameter_name = "show"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[str, StrOrPromise]]:
        return [(name, label) for name, (label, _condition) in selections().items()]

    def queryset(self, request: HttpRequest, queryset: models.QuerySet[Any]) -> models.QuerySet[Any]:
        chosen = selections().get(self.value() or "")
        return queryset.filter(chosen[1] if chosen else models.Q(livemode=True))


@admin.register(Booking, site=city_site)
class BookingAdmin(CityModelAdmin[Booking]):
    menu_order = 60
    empty_text = _("No bookings yet.")
    change_form_template = "transit/booking.html"
    list_display = ["departure", "line_name", "from_name", "to_name", "passengers", "name", "state"]
    list_filter = [Selection, "status"]
    personal_fields = ["name", "telephone"]
    ordering = ["-departure_at"]
    sortable_by = ["departure"]
    search_fields = ["id"]
    search_help_text = _("Name or id")
    actions = ["send_news"]
    fieldsets = [
        (_("Ride"), {"fields": ["state", "line_name", "from_name", *_DEPARTURES, "to_name", "arrival_at", "trip"]}),
        (_("Passengers"), {"fields": ["name", "telephone", "passengers", "wheelchairs", "sms_status"]}),
        (_("Booking"), {"fields": ["number", "source", "created_at", "cancelled_at"]}),
    ]
    pages = [
        passengers.LookUp,
        DayList,
        FindRide,
        RideSuggestions,
        Book,
        SendNews,
        MarkHandled,
        Correct,
        passengers.Record,
        passengers.Export,
        passengers.Erase,
        passengers.ChangeRetention,
        Cancel,
    ]

    def object_title(self, obj: Booking) -> str:
        return f"{obj.from_name} → {obj.to_name}"

    def get_search_results(self, request: HttpRequest, queryset: models.QuerySet[Booking], search_term: str) -> Any:
        if not (text := search_term[: self.longest_search].strip()):
            return queryset, False
        if found := _ID.fullmatch(text.lower()):  # an id means one booking, whatever the list is narrowed to
            first, last = (UUID(found[1].ljust(32, digit)) for digit in "0f")
            return Booking.objects.filter(pk__range=(first, last)).order_by("-pk"), False
        if not is_administrator(request):
            return queryset.none(), False
        page = request.GET.get(PAGE_VAR, "")
        pages = min(int(page), LAST_PAGE) if page.isdecimal() else 1
        # Reading stops once the page is full. An action may be for all pages.
        enough = None if request.method == "POST" else pages * self.list_per_page + 1
        return queryset.filter(pk__in=list(islice(privacy.named(queryset, text), enough))), False

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        is_review_list = request.GET.get(Selection.parameter_name) == "flagged"
        return super().get_actions(request) if is_review_list and sms.has_gateway() else {}

    @admin.action(description=_("Send the selected passengers an SMS about the change"))
    def send_news(self, request: Any, bookings: models.QuerySet[Booking]) -> None:
        sent = telling.send_news(bookings, actor=request.actor)
        if count := sent.told:
            text = ngettext("%d SMS is waiting to be sent.", "%d SMS are waiting to be sent.", count)
            messages.success(request, text % count)
        if count := sent.without_number:
            text = ngettext(
                "%d booking got no SMS, as its number is erased.",
                "%d bookings got no SMS, as their numbers are erased.",
                count,
            )
            messages.warning(request, text % count)
        if not sent.told and not sent.without_number:
            messages.warning(request, _("No SMS was sent: these bookings have been dealt with in the meantime."))

    @admin.display(description=_("departure"), ordering="departure_at")
    def departure(self, booking: Booking) -> str:
        local = timezone.localtime(booking.departure_at)
        day = formats.date_format(local, "D, d.m.Y")
        return format_html('<time datetime="{}">{}, {}</time>', local.isoformat(), day, f"{local:%H:%M}")

    @admin.display(description=_("status"))
    def state(self, booking: Booking) -> str:
        if booking.needs_attention:
            return badge(booking.news, "warning")
        if booking.status == Booking.Status.CONFIRMED and (booking.told_off or not booking.has_seat):
            return badge(booking.news, "neutral")
        if not booking.livemode:
            return badge(f"{booking.get_status_display()} ({_('Test')})", "info")
        return badge(booking.get_status_display(), "good" if booking.status == Booking.Status.CONFIRMED else "neutral")

    @admin.display(description=_("phone"))
    def telephone(self, booking: Booking) -> str:
        return booking.dialable_phone

    @admin.display(description=_("id"))
    def number(self, booking: Booking) -> str:
        return format_html("<code>{}</code>", booking.public_id)

    @admin.display(description=_("booked through"))
    def source(self, booking: Booking) -> StrOrPromise:
        return link(booking.application) if booking.application else _("This admin")
