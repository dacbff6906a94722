"""The record of who was given personal fields, from which a city answers a person's request for it."""

from collections.abc import Iterable
from uuid import UUID

from django.utils import timezone

from apikeys.models import Disclosure


def record_disclosures(subjects: Iterable[str], application_id: UUID, channel: str) -> None:
    """One row per record, application and channel, so a client that polls adds no rows."""
    now = timezone.now()
    Disclosure.objects.bulk_create(
        [
            Disclosure(subject=subject, application_id=application_id, channel=channel, first_at=now, last_at=now)
            for subject in sorted(set(subjects))  # one order, or parallel readers could deadlock
        ],
        update_conflicts=True,
        unique_fields=["subject", "application", "channel"],
        update_fields=["last_at"],
    )
