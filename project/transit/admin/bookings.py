"""The list of bookings, and a booking's page."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.db import models
from django.http import HttpRequest
from django.utils import formats, timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from project.transit.admin import passengers
from project.transit.admin.booking_pages import DayList
from project.transit.admin.ride_pages import Book, FindRide, RideSuggestions
from project.transit.bookings import review
from project.transit.bookings.booking import cancel
from project.transit.models import Booking
from tenants.admin.access import AdminRequest
from tenants.admin.base import CityModelAdmin
from tenants.admin.display import badge, link
from tenants.admin.pages import ChangePage
from tenants.admin.sites import city_site


class Cancel(ChangePage):
    name = "cancel"
    title = _("Cancel booking")
    intro = _("The seats become free again. If an SMS gateway is set up, the passenger gets an SMS.")
    success = _("The booking is cancelled.")
    tone = "danger"

    @classmethod
    def is_available(cls, request: AdminRequest, booking: Booking) -> bool:
        return booking.can_be_cancelled

    def perform(self, form: forms.Form) -> None:
        cancel(self.object, actor=self.request.actor)


class MarkHandled(ChangePage):
    name = "handled"
    title = _("Mark as dealt with")
    intro = _("Confirm this once the passenger has been told. The booking stays, and leaves the overview.")
    tone = "primary"

    @classmethod
    def is_available(cls, request: AdminRequest, booking: Booking) -> bool:
        return booking.needs_attention

    def perform(self, form: forms.Form) -> None:
        review.mark_handled(self.object, actor=self.request.actor)


def selections() -> dict[str, tuple[StrOrPromise, models.Q]]:
    """What the list can show. The overview counts by the same conditions."""
    live, today = models.Q(livemode=True), timezone.localdate()
    coming = live & models.Q(departure_at__gt=timezone.now())
    return {
        "today": (_("Today"), live & models.Q(date=today)),
        "tomorrow": (_("Tomorrow"), live & models.Q(date=today + timedelta(days=1))),
        "coming": (_("Still to come"), coming),
        "flagged": (_("Affected by a timetable change"), coming & models.Q(needs_attention=True)),
        "sms_failed": (_("SMS not delivered"), coming & models.Q(sms_status=Booking.Sms.FAILED)),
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
    fieldsets = [
        (_("Ride"), {"fields": ["state", "line_name", "from_name", "departure_at", "to_name", "arrival_at", "trip"]}),
        (_("Passengers"), {"fields": ["name", "telephone", "passengers", "wheelchairs", "sms_status"]}),
        (_("Booking"), {"fields": ["number", "source", "created_at", "cancelled_at"]}),
    ]
    pages = [
        passengers.LookUp,
        DayList,
        FindRide,
        RideSuggestions,
        Book,
        MarkHandled,
        passengers.Record,
        passengers.Export,
        passengers.Erase,
        passengers.ChangeRetention,
        Cancel,
    ]

    def object_title(self, obj: Booking) -> str:
        return f"{obj.from_name} → {obj.to_name}"

    @admin.display(description=_("departure"), ordering="departure_at")
    def departure(self, booking: Booking) -> str:
        local = timezone.localtime(booking.departure_at)
        day = formats.date_format(local, "D, d.m.Y")
        return format_html('<time datetime="{}">{}, {}</time>', local.isoformat(), day, f"{local:%H:%M}")

    @admin.display(description=_("status"))
    def state(self, booking: Booking) -> str:
        if booking.needs_attention:
            return badge(_("Timetable changed"), "warning")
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
