"""`recover`: send again all that an endpoint has missed, in batches."""

from datetime import datetime
from uuid import UUID

from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from tenants import changes, jobs
from tenants.audit import Action, Actor
from tenants.context import all_cities
from tenants.db import clock
from tenants.db.batches import BATCH
from tenants.db.locks import yield_write_lock
from tenants.ids import first_id_at, new_id
from webhooks.deliveries.resending import require_enabled
from webhooks.dispatch.wakeups import end_rest, wake
from webhooks.models import Delivery, Endpoint, Recovery

RECOVERED = Action("endpoint.recovered", _("Missed events sent again"))


@transaction.atomic
def recover_endpoint(endpoint: Endpoint, *, since: datetime | None, actor: Actor) -> Endpoint:
    """Send now, oldest first, what was queued since then and has failed, is held or waits for a retry."""
    require_enabled(changes.lock(endpoint))
    start = first_id_at(since) if since else UUID(int=0)
    if under_way := Recovery.objects.select_for_update().filter(pk=endpoint.pk).first():
        start = min(start, under_way.after_id)
    Recovery(endpoint=endpoint, after_id=start, before_id=new_id()).save()
    end_rest(endpoint)
    RECOVERED.record(actor, endpoint, after={"since": since})
    if _advance(endpoint.id):
        jobs.run_soon(continue_recoveries)
    return endpoint


def continue_recoveries() -> None:
    with all_cities():
        while endpoint_ids := list(Recovery.objects.values_list("pk", flat=True)):
            for endpoint_id in endpoint_ids:
                with yield_write_lock():
                    _advance(endpoint_id)


@transaction.atomic
def _advance(endpoint_id: UUID) -> bool:
    """Release one batch. Whether more is to come."""
    recovery = Recovery.objects.select_for_update().filter(pk=endpoint_id).first()
    if recovery is None:
        return False
    now = clock.now()
    missed = Delivery.objects.filter(
        models.Q(status__in=[Delivery.Status.FAILED, Delivery.Status.HELD]) | models.Q(next_attempt_at__gt=now),
        probe="",
    )
    remaining = missed.filter(endpoint=endpoint_id, id__gt=recovery.after_id, id__lt=recovery.before_id)
    ids = list(remaining.order_by("id").values_list("id", flat=True)[:BATCH])
    missed.filter(id__in=ids).update(status=Delivery.Status.PENDING, next_attempt_at=now, failures=0)
    wake(recovery.municipality_id, [endpoint_id], now)
    if len(ids) < BATCH:
        recovery.delete()
        return False
    recovery.after_id = ids[-1]
    recovery.save()
    return True
