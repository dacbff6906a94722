"""What the passenger reads in an SMS. Each text starts from the time that the passenger knows."""

from datetime import datetime
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from django.utils import translation
from django.utils.translation import gettext as _

from project.transit.models import Booking
from tenants.models import Municipality


class Sender(NamedTuple):
    """The city. An SMS gives times on its clock, as the desk does, whichever time zone the feed has."""

    name: str
    zone: ZoneInfo

    @classmethod
    def of(cls, city: Municipality) -> Self:
        return cls(city.name, city.zone)


@translation.override("de")
def booked(booking: Booking, city: Sender) -> str:
    text = _("%(city)s: Your ride is booked. Line %(line)s, %(day)s at %(time)s, from %(origin)s to %(end)s.")
    return _filled(text, booking, city)


@translation.override("de")
def dropped(booking: Booking, city: Sender) -> str:
    text = _("%(city)s: Sorry, your ride will not run. Line %(line)s, %(day)s at %(time)s, from %(origin)s to %(end)s.")
    return _filled(text, booking, city)


def as_last_told(booking: Booking, city: Sender) -> str:
    return dropped(booking, city) if booking.told_off else booked(booking, city)


@translation.override("de")
def cancelled(booking: Booking, city: Sender) -> str:
    text = _("%(city)s: Your ride is cancelled. Line %(line)s, %(day)s at %(time)s, from %(origin)s to %(end)s.")
    return _filled(text, booking, city)


@translation.override("de")
def changed(booking: Booking, city: Sender, now: datetime) -> str:
    """How a flagged booking's ride differs from its promise."""
    if booking.flag == Booking.Flag.NO_SEAT:
        text = _(
            "%(city)s: Sorry, we no longer have room for you on your ride. "
            "Line %(line)s, %(day)s at %(time)s, from %(origin)s to %(end)s."
        )
    elif not booking.rides_after(now):
        return dropped(booking, city)
    elif booking.told_off:
        text = _(
            "%(city)s: We can take you after all. "
            "Line %(line)s, %(new_day)s at %(new_time)s, from %(origin)s to %(end)s."
        )
    else:
        text = _(
            "%(city)s: Your ride of %(day)s at %(time)s has a new time. "
            "Line %(line)s, %(new_day)s at %(new_time)s, from %(origin)s to %(end)s."
        )
    return _filled(text, booking, city)


def _filled(text: str, booking: Booking, city: Sender) -> str:
    known, new = (at.astimezone(city.zone) for at in (booking.promised_departure_at, booking.departure_at))
    return text % {
        "city": city.name,
        "line": booking.line_name,
        "day": f"{known:%d.%m.%Y}",
        "time": f"{known:%H:%M}",
        "new_day": f"{new:%d.%m.%Y}",
        "new_time": f"{new:%H:%M}",
        "origin": booking.from_name,
        "end": booking.to_name,
    }
