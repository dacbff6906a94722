"""Readings: the frequent events (`live_only` in a catalogue) that only the dashboard shows."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import msgspec
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from webhooks.events import catalog
from webhooks.models import Event, Reading

LIFETIME = timedelta(minutes=15)


def is_reading(event: Event) -> bool:
    return catalog.event_types[event.type].live_only


def concerns(event: Event) -> bool:
    """Whether `keep` may have something to store for it."""
    return is_reading(event) or event.type in catalog.ending_types


def keep(events: Iterable[Event]) -> None:
    """Store the readings among these events, and note those that end an object's readings."""
    latest = {}
    for event in events:
        if is_reading(event):
            latest[event.municipality_id, event.livemode, event.type, event.subject] = event
        elif event.type in catalog.ending_types and (object_id := _object_id(event)):
            latest[event.municipality_id, event.livemode, event.type, object_id] = event
    if not latest:
        return
    now = timezone.now()
    Reading.objects.bulk_create(
        [
            Reading(
                municipality_id=city,
                livemode=livemode,
                type=name,
                object_id=object_id,
                data=event.data if is_reading(event) else "",
                occurred_at=min(event.created_at, now),
                updated_at=now,
            )
            # One order, or parallel batches could deadlock.
            for (city, livemode, name, object_id), event in sorted(latest.items())
        ],
        update_conflicts=True,
        unique_fields=["municipality", "livemode", "type", "object_id"],
        update_fields=["data", "occurred_at", "updated_at"],
    )


def current() -> QuerySet[Reading]:
    """Newest first. A reading that was taken before its object's end stays hidden, even if it arrives after it."""
    later = Reading.objects.filter(
        livemode=OuterRef("livemode"), object_id=OuterRef("object_id"), updated_at__gte=OuterRef("occurred_at")
    )
    readings = Reading.objects.filter(updated_at__gt=timezone.now() - LIFETIME).exclude(data="")
    for known in catalog.event_types.values():
        if known.ended_by:
            readings = readings.filter(~Q(type=known.name) | ~Exists(later.filter(type__in=known.ended_by)))
    return readings.order_by("-updated_at")


def _object_id(event: Event) -> str | None:
    """None for an id that no reading can have."""
    value = event.subject or msgspec.json.decode(event.data, type=_Identified).id
    return value if catalog.is_identifier(value) else None


class _Identified(msgspec.Struct):
    id: Any = None
