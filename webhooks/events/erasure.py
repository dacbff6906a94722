"""Erasing events' personal fields.

They are stored in `Event.personal`, and in the `data` of events and readings from before their catalogue made them
personal. A request's body is made anew for each attempt, and the answer to a request that had them is not kept.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from tenants import journal
from tenants.audit import Action, Actor
from tenants.errors import Conflict
from tenants.models import AuditEntry, current_city
from webhooks.dispatch.withdrawals import outlast_loaded_deliveries
from webhooks.events import catalog, late_fields
from webhooks.events.fields import without_personal
from webhooks.models import Event, Reading

ERASED = Action("events.erased", _("Personal fields of events erased"))
ERASED_IN_DATA = Action("events.erased_in_data", None)


class _Erased(NamedTuple):
    """The events that had personal fields, by where those were stored."""

    apart: list[Event]
    in_data: list[Event]


def erase_personal(subjects: Iterable[str]) -> None:
    """Remove the personal fields from the present city's events whose `data.id` is one of these.

    The product that calls this keeps its own audit entry, and its own note for a restore.
    """
    if wanted := list(subjects):
        _erase(wanted)


@transaction.atomic
def erase_on_request(subjects: Collection[str], *, actor: Actor) -> AuditEntry:
    """The entry only counts, since a subject may itself say who it is."""
    apart, in_data = _erase(list(subjects))
    journal.note(ERASED, apart)
    journal.note(ERASED_IN_DATA, in_data)
    return ERASED.record(actor, current_city(), after={"events": len({*apart, *in_data})})


@transaction.atomic
def erase_again(event: Event, *, actor: Actor) -> None:
    """After a restore. Only this event, since later ones about its subject were not asked for."""
    if not any(_erase_from(Event.objects.filter(pk=event.pk), in_data=[event.pk])):
        raise Conflict("This event has no personal fields.")
    ERASED.record(actor, current_city(), after={"events": 1})


@transaction.atomic
def _erase(subjects: list[str]) -> _Erased:
    erased = _erase_from(Event.objects.filter(subject__in=subjects), in_data=late_fields.events_about(subjects))
    types = [known.name for known in catalog.event_types.values() if known.catalog.personal_fields]
    readings = Reading.objects.filter(livemode__in=[True, False], type__in=types, object_id__in=subjects)  # an index
    for reading in readings.select_for_update():
        if (data := without_personal(reading.type, reading.data)) != reading.data:
            Reading.objects.filter(pk=reading.pk).update(data=data)
    return erased


def _erase_from(events: QuerySet[Event], *, in_data: list[UUID]) -> _Erased:
    events = events.filter(subject__gt="")
    apart = list(events.select_for_update(no_key=True).only("pk").order_by("pk"))
    events.update(personal="", subject="")
    erased = _Erased(apart, [event for one in in_data if (event := _erase_in_data(one))])
    outlast_loaded_deliveries()
    return erased


def _erase_in_data(event_id: UUID) -> Event | None:
    """None if it had none."""
    event = Event.objects.filter(pk=event_id).select_for_update(no_key=True).only("type", "data").first()
    if event is None or (data := without_personal(event.type, event.data)) == event.data:
        return None
    Event.objects.filter(pk=event_id).update(data=data)
    return event
