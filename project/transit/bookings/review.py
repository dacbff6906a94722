"""Checking the coming bookings against a changed timetable or vehicle. None is cancelled: the city decides."""

import gc
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta
from operator import attrgetter
from typing import NamedTuple

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from project.transit.bookings import storage
from project.transit.bookings.journeys import Journeys
from project.transit.bookings.seating import Seating, Values
from project.transit.models import Booking, LineSettings, Timetable
from project.transit.timetable.storage import batched
from project.transit.timetable.versions import current_timetable
from tenants import audit, changes
from tenants.audit import Action
from tenants.context import all_cities, city_context
from tenants.db.sql import Statement
from tenants.errors import Conflict

FLAGGED = Action("booking.flagged", _("Booking affected by a change of the timetable"))

_FARTHEST_MOVE = timedelta(days=3)
"""A ride stays within a service day of its promise. Saying so lets the index of departures find the coming ones."""

_NOTHING = Statement("SELECT 1")
_collected: ContextVar["list[Effect] | None"] = ContextVar("collected", default=None)


class Effect(NamedTuple):
    """News for a passenger."""

    booking: Booking
    flag: str
    departure_at: datetime

    @property
    def cause(self) -> str:
        return self.booking.describe(self.flag, self.departure_at)


class Preview(NamedTuple):
    effects: list[Effect]
    """By the promised departure."""

    @property
    def digest(self) -> str:
        """Differs if the effects do, and is empty if there are none."""
        text = "".join(f"{booking.pk} {flag} {at.timestamp()}\n" for booking, flag, at in self.effects)
        return text and hashlib.sha256(text.encode()).hexdigest()


class UnexpectedEffects(Conflict):
    def __init__(self, preview: Preview) -> None:
        super().__init__(_("Nothing has been changed yet. Please check the affected bookings, and confirm again."))
        self.preview = preview


def is_coming(now: datetime) -> Q:
    """`Booking.last_departure_at` is after that moment."""
    return Q(departure_at__gt=now - _FARTHEST_MOVE) & (Q(departure_at__gt=now) | Q(promised_departure_at__gt=now))


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A review keeps all that it loads until its end, and the collector would walk that again and again."""
    if was_enabled := gc.isenabled():  # if not, it is left to the thread that paused it, which may be resuming it now
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_garbage_collection()
def preview(timetable: Timetable | None, only: Q | None = None, settings: Iterable[LineSettings] = ()) -> Preview:
    """What `review_bookings` would have to tell passengers under that timetable, and with those changed settings."""
    return _preview_of(_differences(timetable, only, settings, unread=["name", "phone"]))


@_without_garbage_collection()
def review_bookings(only: Q | None = None, *, expected: str | None = None) -> None:
    """Call in the transaction of the change, under the city's lock. `only` names the bookings that it can affect.

    `expected` is the digest of the preview that somebody agreed to. With other effects, the change is refused.
    """
    timetable = current_timetable()
    differences = _differences(timetable, only, (), unread=["name"])
    found = _preview_of(differences)
    if expected is not None and found.digest != expected:
        raise UnexpectedEffects(found)
    flagged = [booking for booking, changed in differences.items() if _is_newly_flagged(booking, changed)]
    storage.revise_all(differences)
    for batch in batched(flagged):
        FLAGGED.record_each(audit.SYSTEM, ((booking, None, {"flag": booking.flag}) for booking in batch))
    if timetable and only is None:
        Timetable.objects.filter(pk=timetable.pk).update(reviewed_revision=timetable.revision)
    if (collected := _collected.get()) is not None:
        collected += found.effects


@contextmanager
def collecting_effects() -> Iterator[list[Effect]]:
    """Gives the effects of the reviews within the block, however deep in a change each one runs."""
    effects: list[Effect] = []
    token = _collected.set(effects)
    try:
        yield effects
    finally:
        _collected.reset(token)


def offer_freed_places(booking: Booking) -> None:
    """Those who lost their seat or their time on the line get the booking's places before any newcomer does."""
    days = [booking.date + timedelta(days=n) for n in (-1, 0, 1)]
    nearby = Q(line=booking.line, date__in=days, livemode__in=[booking.livemode])
    # Negated, or SQLite would go by the index of the status, through all of the city's bookings.
    waiting = ~Q(status=Booking.Status.CANCELLED) & Q(flag__in=[Booking.Flag.NO_SEAT, Booking.Flag.RESCHEDULED])
    if Booking.objects.filter(nearby, waiting).exists():
        review_bookings(nearby)


def _differences(
    timetable: Timetable | None, only: Q | None, settings: Iterable[LineSettings], unread: Sequence[str]
) -> dict[Booking, Values]:
    """The bookings that would change, each with its new values."""
    now = timezone.now()
    under_way = Q(departure_at__gt=now - _FARTHEST_MOVE, occupied_until__gt=now)
    concerned = Booking.objects.filter(is_coming(now) | under_way, only or Q(), status=Booking.Status.CONFIRMED)
    bookings = sorted(storage.load(concerned, unread), key=attrgetter("created_at", "pk"))
    if not timetable or not bookings:
        return {}
    seating = Seating(Journeys(timetable, bookings, settings), now, _stay_connected, is_partial=only is not None)
    return {
        booking: changed
        for booking, values in seating.assign(bookings).items()
        if (changed := {name: value for name, value in values.items() if getattr(booking, name) != value})
    }


def _stay_connected() -> None:
    """PostgreSQL ends a transaction that is silent for long, as that of a frozen process would be."""
    _NOTHING.run()


def _is_newly_flagged(booking: Booking, changed: Values) -> bool:
    return bool(changed.get("flag", booking.flag) and changed.keys() & {"flag", "departure_at"})


def _preview_of(differences: dict[Booking, Values]) -> Preview:
    effects = [
        Effect(booking, changed.get("flag", booking.flag), changed.get("departure_at", booking.departure_at))
        for booking, changed in differences.items()
        if changed.get("needs_attention", booking.needs_attention) and _is_newly_flagged(booking, changed)
    ]
    return Preview(sorted(effects, key=attrgetter("booking.promised_departure_at", "booking.pk")))


def review_all_cities() -> None:
    """Catches up where the bookings have not all been checked against the timetable, as after an upgrade."""
    with all_cities():
        behind = list(Timetable.objects.filter(is_current=True, reviewed_revision__lt=F("revision")))
    for timetable in behind:
        with city_context(timetable.municipality_id), transaction.atomic():
            changes.lock_city()
            review_bookings()
