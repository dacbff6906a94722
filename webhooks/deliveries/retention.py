"""What is deleted, and when. Keys and the audit log never are."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import models, transaction
from django.utils import timezone
from django_q.models import Task

from tenants.context import all_cities
from tenants.db import clock
from tenants.db.batches import delete_in_batches, in_batches
from tenants.ids import first_id_at
from tenants.retention import cutoff
from webhooks.dispatch.wakeups import wake
from webhooks.events import readings
from webhooks.models import (
    Delivery,
    Endpoint,
    EndpointState,
    Event,
    Feed,
    Heartbeat,
    HourlyStatistics,
    Reading,
    Revision,
)

STATISTICS_LIFETIME = timedelta(days=32)
# A transaction that was open during the deletion may still add a delivery, and must not fail for it.
_TOMBSTONE_LIFETIME = timedelta(days=1)


def deletion_of(queued_at: datetime) -> datetime:
    """When a delivery that no longer waits for an attempt is deleted."""
    return max(queued_at + timedelta(days=settings.STADTTOR_RETENTION_DAYS), timezone.now())


def clean_up() -> None:
    now, oldest = timezone.now(), first_id_at(cutoff())
    with all_cities():
        remove_deleted_endpoints()
        delete_in_batches(Delivery.objects.filter(id__lt=oldest, next_attempt_at=None))
        _unblock_lines()
        delivered = models.Exists(Delivery.objects.filter(event=models.OuterRef("pk")))
        in_batches(Event.objects.filter(~delivered, id__lt=oldest), _expire)
        delete_in_batches(Revision.objects.filter(replaced_at__lt=cutoff()))
        delete_in_batches(Reading.objects.filter(updated_at__lt=now - readings.LIFETIME))
        delete_in_batches(HourlyStatistics.objects.filter(hour__lt=now - STATISTICS_LIFETIME))
        Endpoint.objects.filter(previous_secret_expires_at__lt=now).update(
            previous_secret="", previous_secret_expires_at=None
        )
    Heartbeat.objects.filter(seen_at__lt=now - timedelta(hours=1)).delete()
    delete_in_batches(Task.objects.filter(stopped__lt=cutoff()))  # django-q2 keeps the failed ones


def remove_deleted_endpoints() -> None:
    for endpoint in Endpoint.objects.filter(deleted_at__isnull=False):
        delete_in_batches(Delivery.objects.filter(endpoint=endpoint))
        if endpoint.deleted_at and endpoint.deleted_at < timezone.now() - _TOMBSTONE_LIFETIME:
            endpoint.delete()


def _unblock_lines() -> None:
    """An ordered endpoint goes on once the missed event that blocked it has been deleted."""
    blocker = Delivery.objects.filter(pk=models.OuterRef("blocker_id"))
    for state in EndpointState.objects.filter(~models.Exists(blocker), blocker_id__isnull=False):
        wake(state.municipality_id, [state.pk], clock.now())


@transaction.atomic
def _expire(events: models.QuerySet[Event]) -> int:
    """The feed remembers how far it has lost events, so that no reader skips them unawares."""
    lost = events.values_list("municipality_id").annotate(models.Max("position"))
    for city, position in lost.order_by("municipality_id"):  # the order in which `feed` takes these locks
        Feed.objects.filter(municipality=city, expired_through__lt=position or 0).update(expired_through=position)
    return events.delete()[0]
