"""Keys and agreements that are about to end, and the one mail that tells of each end."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from apikeys.mail import mail_about
from apikeys.models import ApiKey, Application
from tenants.context import all_cities, city_context

KEY_NOTICE = timedelta(days=14)
AGREEMENT_NOTICE = timedelta(days=30)


def expiring_keys() -> QuerySet[ApiKey]:
    return ApiKey.objects.filter(_ends_within("expires_at", KEY_NOTICE), revoked_at=None)


def has_valid_successor() -> Exists:
    return Exists(ApiKey.objects.filter(ApiKey.valid(), predecessor=OuterRef("pk")))


def ending_agreements() -> QuerySet[Application]:
    return Application.objects.filter(_ends_within("agreement_ends_at", AGREEMENT_NOTICE))


def send_reminders() -> None:
    _announce(expiring_keys(), "expires_at", "apikeys/mail/key_ends.txt")
    _announce(ending_agreements(), "agreement_ends_at", "apikeys/mail/agreement_ends.txt")


def _ends_within(field: str, notice: timedelta) -> Q:
    now = timezone.now()
    return Q(**{f"{field}__range": (now, now + notice)})


def _announce(ending: QuerySet[Any], field: str, template: str) -> None:
    """A row remembers which end it was, so an end that is moved is announced anew."""
    untold = ending.filter(Q(announced_end=None) | ~Q(announced_end=F(field)))
    with all_cities():
        rows = list(untold.filter(municipality__is_active=True))
    for row in rows:
        end = getattr(row, field)
        with city_context(row.municipality_id), transaction.atomic():
            if untold.filter(pk=row.pk, **{field: end}).update(announced_end=end):  # or another worker was first
                mail_about(getattr(row, "application", row), template, {"subject": row, "end": end})
