"""Which passengers would have to be told of a draft timetable.

Checking every coming booking takes too long for a page, so the worker that reads the feed does it once. The page then
checks only those that it lists, and those that were booked since.
"""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import NamedTuple, TypedDict
from uuid import UUID

from django.utils import timezone

from project.transit.bookings import review
from project.transit.models import Booking, Timetable
from project.transit.timetable.storage import batched
from tenants.ids import first_id_at

LISTED = 100
_TIME_TO_COMMIT = timedelta(minutes=1)


class Forecast(TypedDict):
    checked_before: str
    """A booking's id, and they sort by time."""
    listed: list[str]
    unlisted: int


class Effect(NamedTuple):
    booking: Booking
    cause: str
    new_departure: datetime | None


class Affected(NamedTuple):
    first: list[Effect]
    total: int


def make(draft: Timetable, still_working: Callable[[], None] = lambda: None) -> Forecast:
    edge, ids = first_id_at(timezone.now() - _TIME_TO_COMMIT), []
    for batch in batched(review.coming_bookings().filter(pk__lt=edge)):
        ids += [str(effect.booking.pk) for effect in _effects(draft, batch)]
        still_working()
    return Forecast(checked_before=str(edge), listed=ids[:LISTED], unlisted=len(ids[LISTED:]))


def affected(draft: Timetable, forecast: Forecast) -> Affected:
    # Filtered and sorted here, so that the database follows the ids.
    live = Booking.objects.filter(livemode__in=[True]).defer("name", "phone")
    parts = live.filter(pk__in=forecast["listed"]), live.filter(pk__gte=UUID(forecast["checked_before"]))
    coming = [booking for part in parts for booking in part if booking.can_be_cancelled]
    effects = _effects(draft, sorted(coming, key=lambda booking: booking.departure_at))
    return Affected(effects[:LISTED], len(effects) + forecast["unlisted"])


def _effects(draft: Timetable, bookings: Iterable[Booking]) -> list[Effect]:
    return [
        Effect(booking, str(Booking.Flag(flag).label), changed.get("departure_at"))
        for booking, changed in review.differences(draft, bookings)
        if booking.livemode and (flag := review.new_flag(booking, changed))
    ]
