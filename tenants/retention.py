"""How long events, deliveries and the traces of API requests are kept."""

from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone


def cutoff() -> datetime:
    """What is older is due for deletion."""
    return timezone.now() - timedelta(days=settings.STADTTOR_RETENTION_DAYS)
