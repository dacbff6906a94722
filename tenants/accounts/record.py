"""The record of sign-ins, and of changes to what a person signs in with."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from tenants.context import all_cities, current_city_id
from tenants.db.batches import delete_in_batches
from tenants.ids import first_id_at, public_id
from tenants.models import IdentityProvider, Membership, SignInEntry, User

logger = logging.getLogger(__name__)

Event = SignInEntry.Event
Method = SignInEntry.Method
Reason = SignInEntry.Reason

MOST_EQUAL_FAILURES = 10
MOST_EQUAL_FAILURES_OF_ACCOUNT = 100
"""More, since they show where guesses come from, and since all unknown names count as one."""
EQUAL_FAILURES_WITHIN = timedelta(minutes=15)

_FAILURES = (Event.FAILED, Event.LOCKED_OUT)


def of_account(user: User | None, event: str, method: str, address: str = "") -> None:
    """Each city that the account opens gets an entry of its own, which says nothing of the others.

    `user` is None for an unknown name. That is not stored, since people type their password there by mistake.
    """
    cities, person = (_cities_of(user), str(user)) if user else ([None], "")
    _write(cities, address, MOST_EQUAL_FAILURES_OF_ACCOUNT, person=person, event=event, method=method)


def in_city(person: str, event: str, method: str, address: str, reason: str = "") -> None:
    """For a way in that reaches only the present city."""
    _write([current_city_id()], address, MOST_EQUAL_FAILURES, person=person, event=event, method=method, reason=reason)


def _cities_of(user: User) -> list[UUID | None]:
    with all_cities():
        without_passwords = IdentityProvider.objects.filter(is_required=True).values("municipality")
        opened = Membership.objects.filter(user=user, municipality__is_active=True)
        cities: list[UUID | None] = [
            *opened.exclude(municipality__in=without_passwords).values_list("municipality", flat=True)
        ]
    if user.is_superuser or not cities:
        cities.append(None)
    return cities


def _write(cities: Sequence[UUID | None], address: str, most_failures: int, **values: str) -> None:
    """Anyone can cause failures, and a new name or address gets round the lockout. So only the first are kept.

    The address plays no part in which failures are equal, since a sender may have any number of them.
    """
    with all_cities():
        if values["event"] in _FAILURES:
            counts = _recent_by_city(cities, values)
            if not (cities := [city for city in cities if counts[city] < most_failures]):
                return
        entries = (SignInEntry(municipality_id=city, address=address, **values) for city in cities)
        entry, *_copies = SignInEntry.objects.bulk_create(entries)
    # The log holds no personal data, so it points to the entry that has person and address.
    level = logging.WARNING if entry.event in _FAILURES else logging.INFO
    logger.log(level, "%s by %s, recorded as %s", entry.action, entry.method, public_id("sgn", entry.id))


def _recent_by_city(cities: Sequence[UUID | None], values: dict[str, str]) -> Counter[UUID | None]:
    """Reads only these cities' entries, so the failures of all the others do not make it slower."""
    theirs = Q(municipality__in=cities) | Q(municipality=None) if None in cities else Q(municipality__in=cities)
    recent = SignInEntry.objects.filter(theirs, pk__gte=first_id_at(timezone.now() - EQUAL_FAILURES_WITHIN))
    return Counter(recent.filter(**values).values_list("municipality", flat=True))


def forget_old() -> None:
    oldest = timezone.now() - timedelta(days=settings.STADTTOR_SIGN_IN_RETENTION_DAYS)
    with all_cities():
        delete_in_batches(SignInEntry.objects.filter(pk__lt=first_id_at(oldest)))
