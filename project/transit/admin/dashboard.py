"""What the overview says about the bus. A city without a timetable hears nothing of it."""

from collections.abc import Iterator
from datetime import timedelta

from django.urls import reverse
from django.utils import formats, timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from project.transit.admin.bookings import selections
from project.transit.models import Booking, FeedUpload
from project.transit.timetable.calendars import period
from project.transit.timetable.versions import current_timetable
from tenants.admin.access import AdminRequest
from tenants.admin.dashboard import Attention
from tenants.admin.display import admin_url
from tenants.admin.sites import city_site

WARNING_TIME = timedelta(days=14)


def passengers_to_tell(request: AdminRequest) -> Iterator[Attention]:
    def count(selection: str) -> int:
        return Booking.objects.filter(selections()[selection][1]).count()

    url = reverse("admin:transit_booking_changelist")
    if flagged := count("flagged"):
        text = ngettext(
            "A change of the timetable affects %d booking. Please tell the passenger.",
            "A change of the timetable affects %d bookings. Please tell the passengers.",
            flagged,
        )
        yield Attention(text % flagged, f"{url}?show=flagged", _("Show bookings"), urgent=True)
    if failed := count("sms_failed"):
        text = ngettext(
            "The SMS for %d booking could not be sent.", "The SMS for %d bookings could not be sent.", failed
        )
        yield Attention(text % failed, f"{url}?show=sms_failed", _("Show bookings"))


def timetable_running_out(request: AdminRequest) -> Iterator[Attention]:
    timetable, today = current_timetable(), timezone.localdate()
    if timetable and (days := period(timetable)) and days[1] < today + WARNING_TIME:
        is_over = days[1] < today
        text = _("The timetable ended on %s. Nothing can be booked.") if is_over else _("The timetable ends on %s.")
        url = reverse("admin:transit_feedupload_changelist")
        yield Attention(text % formats.date_format(days[1]), url, _("Import timetable"), urgent=is_over)


def imports_to_decide(request: AdminRequest) -> Iterator[Attention]:
    waiting = FeedUpload.objects.filter(status=FeedUpload.Status.READY, timetable__discard_after__gt=timezone.now())
    if upload := waiting.order_by("pk").last():
        yield Attention(
            _("The timetable %s is waiting for your decision.") % upload, admin_url(upload), _("Show the changes")
        )


city_site.dashboard.attention += [passengers_to_tell, timetable_running_out, imports_to_decide]
