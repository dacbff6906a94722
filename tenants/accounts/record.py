"""The record of sign-ins, and of changes to what a person signs in with."""

import logging
from collections.abc import Iterable
from datetime import timedelta
from uuid import UUID

from django.conf import settings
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
EQUAL_FAILURES_WITHIN = timedelta(minutes=15)


def of_account(user: User | None, event: str, method: str, address: str = "") -> None:
    """Each city that the account opens gets an entry of its own, which says nothing of the others.

    `user` is None for an unknown name. That is not stored, since people type their password there by mistake.
    """
    if user is None:
        _write([None], event=event, method=method, address=address)
        return
    with all_cities():
        without_passwords = IdentityProvider.objects.filter(is_required=True).values("municipality")
        opened = Membership.objects.filter(user=user, municipality__is_active=True)
        cities: list[UUID | None] = [
            *opened.exclude(municipality__in=without_passwords).values_list("municipality", flat=True)
        ]
    if user.is_superuser or not cities:
        cities.append(None)
    _write(cities, person=str(user), event=event, method=method, address=address)


def in_city(person: str, event: str, method: str, address: str, reason: str = "") -> None:
    """For a way in that reaches only the present city.

    No lockout stops failures there and they cost the sender nothing, so only the first few of a kind are kept.
    The address plays no part in that, since a sender may have any number of them.
    """
    values = {"person": person, "event": event, "method": method, "reason": reason}
    equal = SignInEntry.objects.filter(pk__gte=first_id_at(timezone.now() - EQUAL_FAILURES_WITHIN), **values)
    if event != Event.FAILED or equal.count() < MOST_EQUAL_FAILURES:
        _write([current_city_id()], address=address, **values)


def _write(cities: Iterable[UUID | None], **values: str) -> None:
    with all_cities():
        entry, *_copies = SignInEntry.objects.bulk_create(SignInEntry(municipality_id=one, **values) for one in cities)
    # The log holds no personal data, so it points to the entry that has person and address.
    level = logging.WARNING if entry.event in (Event.FAILED, Event.LOCKED_OUT) else logging.INFO
    logger.log(level, "%s by %s, recorded as %s", entry.action, entry.method, public_id("sgn", entry.id))


def forget_old() -> None:
    oldest = timezone.now() - timedelta(days=settings.STADTTOR_SIGN_IN_RETENTION_DAYS)
    with all_cities():
        delete_in_batches(SignInEntry.objects.filter(pk__lt=first_id_at(oldest)))
