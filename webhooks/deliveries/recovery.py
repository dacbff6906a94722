"""Sending or dismissing an endpoint's missed events. The first batch is done at once, the rest in the background."""

from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tenants import changes, jobs
from tenants.audit import Action, Actor
from tenants.context import all_cities
from tenants.db import clock
from tenants.db.batches import BATCH
from tenants.db.locks import yield_write_lock
from tenants.errors import Conflict
from tenants.ids import first_id_at, new_id
from webhooks.deliveries import missed
from webhooks.deliveries.resending import require_enabled
from webhooks.dispatch.wakeups import end_rest, wake
from webhooks.endpoints.who_receives_what import Access, access_of
from webhooks.models import MISSED, Delivery, Endpoint, Recovery

RECOVERED = Action("endpoint.recovered", _("Missed events sent again"))
DISMISSED = Action("endpoint.missed_dismissed", _("Missed events dismissed"))

# A caller that passes its own present time must not be refused because its clock runs a little ahead.
_CLOCK_TOLERANCE = timedelta(seconds=5)
_FIRST = UUID(int=0)


class Recoverable(NamedTuple):
    """What a recovery finds. Each number stops just above `missed.COUNT_LIMIT`."""

    missed: int
    waiting: int
    """Those that wait for a retry. They are not missed, but need wait no longer."""
    barred: int
    """Missed events of types that the endpoint may not receive at present. They stay missed."""

    @property
    def has_work(self) -> bool:
        """Where counting stopped, there may be work behind the barred ones."""
        return bool(self.missed or self.waiting or self.barred > missed.COUNT_LIMIT)


def recoverable(access: Access, start: UUID = _FIRST) -> Recoverable:
    def may_be_sent(deliveries: models.QuerySet[Delivery]) -> list[bool]:
        types = deliveries.filter(id__gt=start).values_list("event__type", flat=True)[: missed.COUNT_LIMIT + 1]
        return [access.verdict(name) == Delivery.Status.PENDING for name in types]

    of_missed = may_be_sent(missed.missed_deliveries(access.endpoint_id))
    of_waiting = may_be_sent(Delivery.objects.filter(_waits_for_retry(), endpoint=access.endpoint_id))
    return Recoverable(of_missed.count(True), of_waiting.count(True), of_missed.count(False))


@transaction.atomic
def recover_endpoint(endpoint: Endpoint, *, since: datetime | None, actor: Actor) -> Recoverable:
    """Send now, oldest first, what was queued since then and is missed or waits for a retry."""
    if since and since > timezone.now() + _CLOCK_TOLERANCE:
        raise ValidationError({"since": _("This time is in the future, so nothing can have been missed since.")})
    access = require_enabled(changes.lock(endpoint))
    start = first_id_at(since) if since else _FIRST
    end_rest(endpoint)
    if (found := recoverable(access, start)).has_work:
        RECOVERED.record(actor, endpoint, after={"since": since})
        _begin(Recovery(endpoint=endpoint, after_id=start, before_id=new_id()))
    return found


def count_missed(endpoint: Endpoint, *, before: UUID) -> int:
    return missed.missed_deliveries(endpoint.id).filter(id__lt=before)[: missed.COUNT_LIMIT + 1].count()


@transaction.atomic
def dismiss_missed(endpoint: Endpoint, *, before: UUID, actor: Actor) -> int:
    """They no longer count as missed, and stay in the log. Gives their number."""
    if count := count_missed(changes.lock(endpoint), before=before):
        DISMISSED.record(actor, endpoint)
        _begin(Recovery(endpoint=endpoint, after_id=_FIRST, before_id=before, dismisses=True))
    return count


def continue_recoveries() -> None:
    with all_cities():
        while endpoint_ids := list(Recovery.objects.values_list("pk", flat=True)):
            for endpoint_id in endpoint_ids:
                with yield_write_lock():
                    _advance(endpoint_id)


def _waits_for_retry() -> models.Q:
    return models.Q(next_attempt_at__gt=clock.now(), resolution="")


def _begin(recovery: Recovery) -> None:
    if under_way := Recovery.objects.select_for_update().filter(pk=recovery.pk).first():
        if under_way.dismisses != recovery.dismisses:
            raise Conflict(_("An earlier request about the missed events is still being worked on. Try again later."))
        recovery.after_id = min(recovery.after_id, under_way.after_id)
        recovery.before_id = max(recovery.before_id, under_way.before_id)
    recovery.save()
    if _advance(recovery.pk):
        jobs.run_soon(continue_recoveries)


@transaction.atomic
def _advance(endpoint_id: UUID) -> bool:
    """Work through one batch. Whether more is to come."""
    recovery = Recovery.objects.select_for_update().filter(pk=endpoint_id).first()
    if recovery is None:
        return False
    eligible = Delivery.objects.filter(MISSED if recovery.dismisses else MISSED | _waits_for_retry())
    remaining = eligible.filter(endpoint=endpoint_id, id__gt=recovery.after_id, id__lt=recovery.before_id)
    batch = dict(remaining.order_by("id").values_list("id", "event__type")[:BATCH])
    if recovery.dismisses:
        eligible.filter(id__in=batch).update(resolution=Delivery.Resolution.DISMISSED)
        wake(recovery.municipality_id, [endpoint_id], clock.now())  # they may have blocked an ordered endpoint
    elif access := access_of([endpoint_id]).get(endpoint_id):
        now = clock.now()
        allowed = [one for one, name in batch.items() if access.verdict(name) == Delivery.Status.PENDING]
        eligible.filter(id__in=allowed).update(status=Delivery.Status.PENDING, next_attempt_at=now, failures=0)
        wake(recovery.municipality_id, [endpoint_id], now)
    if len(batch) < BATCH:
        recovery.delete()
        return False
    recovery.after_id = max(batch)
    recovery.save()
    return True
