"""Counting missed events. `models.MISSED` says what one is, and `recovery` sends or dismisses them."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import IntegerField, OuterRef, QuerySet, Subquery

from tenants.ids import time_of
from webhooks.models import MISSED, Delivery, Endpoint

COUNT_LIMIT = 10_000
"""Counting stops just above this, so that a page costs the same however much was missed."""


class Missed(NamedTuple):
    number: int
    since: datetime


class _CountOf(Subquery):
    template = "(SELECT count(*) FROM (%(subquery)s) counted)"
    output_field = IntegerField()


def missed_deliveries(endpoint: UUID | OuterRef) -> QuerySet[Delivery]:
    """Oldest first."""
    return Delivery.objects.filter(MISSED, endpoint=endpoint).order_by("id")


def missed_by(endpoint_ids: Iterable[UUID]) -> dict[UUID, Missed]:
    """For those of these endpoints that have missed something, in one query."""
    ids = missed_deliveries(OuterRef("pk")).values("id")
    found = Endpoint.objects.filter(id__in=list(endpoint_ids)).values_list(
        "id", _CountOf(ids[: COUNT_LIMIT + 1]), Subquery(ids[:1])
    )
    return {endpoint_id: Missed(number, time_of(oldest)) for endpoint_id, number, oldest in found if number}
