"""Passengers' names and numbers: finding them, saying who was given them, and erasing them.

A passenger's bookings are sorted here. Asked for an order, SQLite would read all bookings along an index that has it.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from operator import attrgetter
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, Min, QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

import webhooks
from apikeys.models import Disclosure
from project.transit.bookings import events, phones
from project.transit.models import Booking, PrivacySettings
from tenants import changes, journal
from tenants.audit import Action, Actor
from tenants.context import all_cities, city_context
from tenants.db.batches import in_batches

EXPORTED = Action("passenger.exported", _("Passenger’s data exported"))
ERASED = Action("passenger.erased", _("Passenger’s data erased"))
RETENTION_CHANGED = Action("passenger.retention_changed", _("Retention of passengers’ data changed"))


def privacy_settings() -> PrivacySettings:
    return PrivacySettings.objects.first() or PrivacySettings()


@transaction.atomic
def set_retention(days: int, *, actor: Actor) -> None:
    changes.lock_city()
    settings, _created = PrivacySettings.objects.get_or_create()
    changes.update(settings, {"retention_days": days}, RETENTION_CHANGED, actor)


def find_passenger(phone: str) -> Booking | None:
    """The latest booking with that number. It stands for the passenger, so that no address need hold the number."""
    bookings = Booking.objects.filter(phone_digest__in=phones.digests(phones.normalize(phone)))
    return max(bookings.defer("name", "phone"), key=attrgetter("pk"), default=None)


def same_passenger(booking: Booking) -> QuerySet[Booking]:
    return Booking.objects.filter(phone_digest__in=phones.digests(booking.phone))


def passenger_record(booking: Booking) -> list[tuple[Booking, list[Disclosure]]]:
    """All bookings with that booking's number, each with who was given the number."""
    bookings = sorted(same_passenger(booking).select_related("application"), key=attrgetter("departure_at"))
    disclosures = defaultdict(list)
    for row in (
        Disclosure.objects.filter(subject__in=[found.public_id for found in bookings])
        .select_related("application")
        .order_by("first_at")
    ):
        disclosures[row.subject].append(row)
    return [(found, disclosures[found.public_id]) for found in bookings]


def named(bookings: QuerySet[Booking], text: str) -> Iterator[UUID]:
    """Those whose name holds every word of the text, in their order. Names are encrypted, so each has to be read."""
    words = text.casefold().split()
    for key, name in bookings.exclude(name="").values_list("pk", "name").iterator():
        if all(word in name.casefold() for word in words):
            yield key


@transaction.atomic
def erase_passenger(booking: Booking, *, actor: Actor) -> None:
    """The bookings stay, without name and number. `booking.updated` tells integrators to drop their copies."""
    changes.lock_city()
    _erase_on_request(list(same_passenger(booking)), actor)


@transaction.atomic
def erase_again(booking: Booking, *, actor: Actor) -> None:
    """After a restore. Only this booking, since the passenger may have booked anew since."""
    changes.lock_city()
    _erase_on_request([booking], actor)


def _erase_on_request(bookings: list[Booking], actor: Actor) -> None:
    journal.note(ERASED, bookings)
    _erase(Booking.objects.filter(pk__in=[found.pk for found in bookings]))
    for found in bookings:
        events.announce("booking.updated", [changes.lock(found)])
        ERASED.record(actor, found)


def erase_expired() -> None:
    personal = Booking.objects.filter(phone_digest__gt="")
    now, default = timezone.now(), PrivacySettings._meta.get_field("retention_days").default
    with all_cities():
        days = dict(PrivacySettings.objects.values_list("municipality", "retention_days"))
        old = personal.filter(occupied_until__lt=now - timedelta(days=min([default, *days.values()])))
        cities = list(old.values_list("municipality").annotate(Min("occupied_until")).order_by())
    for city, oldest_ride in cities:
        if oldest_ride < now - timedelta(days=days.get(city, default)):
            with city_context(city):
                limit = now - timedelta(days=privacy_settings().retention_days)  # it may just have been raised
                in_batches(personal.filter(occupied_until__lt=limit), _erase)


@transaction.atomic
def _erase(bookings: QuerySet[Any]) -> int:
    subjects = [booking.public_id for booking in bookings.only("pk")]
    # The bookings first: their locks wait out any change that is about to publish the number once more.
    count = bookings.update(name="", phone="", phone_digest="", version=F("version") + 1, updated_at=timezone.now())
    webhooks.erase_personal(subjects)
    return count
