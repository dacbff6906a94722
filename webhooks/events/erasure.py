"""Erasing events' personal fields because someone asked for it.

They are stored only in `Event.personal`. A reading leaves them out, a request's body is made anew for each attempt,
and the answer to a request that had them is not kept.
"""

from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from tenants import journal
from tenants.audit import Action, Actor
from tenants.models import AuditEntry, current_city
from webhooks.dispatch.withdrawals import outlast_loaded_deliveries
from webhooks.events.publishing import clear_personal
from webhooks.models import Event

ERASED = Action("events.erased", _("Personal fields of events erased"))


def erase_on_request(subjects: Collection[str], *, actor: Actor) -> AuditEntry:
    """The entry only counts, since a subject may itself say who it is."""
    return _erase(Event.objects.filter(subject__gt="", subject__in=subjects), actor)


def erase_again(event: Event, *, actor: Actor) -> None:
    """After a restore. Only this event, since later ones about its subject were not asked for."""
    _erase(Event.objects.filter(pk=event.pk), actor)


@transaction.atomic
def _erase(events: QuerySet[Event], actor: Actor) -> AuditEntry:
    journal.note(ERASED, events.select_for_update(no_key=True).only("pk").order_by("pk"))
    count = clear_personal(events)
    outlast_loaded_deliveries()
    return ERASED.record(actor, current_city(), after={"events": count})
