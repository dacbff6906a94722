"""Sending on request: retry, resend and test."""

from collections.abc import Sequence

from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from apikeys import payloads
from tenants import changes
from tenants.audit import Action, Actor
from tenants.db import clock
from tenants.errors import Conflict
from webhooks.deliveries.log import deliveries_of_event
from webhooks.dispatch.wakeups import wake_for
from webhooks.endpoints.who_receives_what import Access, access_of
from webhooks.events import catalog
from webhooks.models import Delivery, Endpoint, Event

RETRIED = Action("delivery.retried", _("Next attempt brought forward"))
RESENT = Action("delivery.resent", _("Event sent again"))
TESTED = Action("endpoint.tested", _("Test sent"))


@transaction.atomic
def retry_delivery(delivery: Delivery, *, actor: Actor) -> Delivery:
    """Bring the next attempt forward to now. The schedule then goes on."""
    if (due := changes.lock(delivery).next_attempt_at) is None:
        raise Conflict(_("Only a pending delivery has a next attempt. Resend the event, or recover the endpoint."))
    wake_for(changes.update(delivery, {"next_attempt_at": min(due, clock.now())}, RETRIED, actor))
    return delivery


@transaction.atomic
def resend_event(event: Event, endpoints: Sequence[Endpoint], *, actor: Actor) -> list[Delivery]:
    """A new delivery of the same event to each of these endpoints that subscribes to it."""
    changes.lock(event)  # so that of two resends at once, the second sees the first
    accesses = access_of(endpoint.id for endpoint in endpoints)
    if event.type == catalog.TEST_TYPE:
        receivers = set(event.deliveries.filter(probe="").values_list("endpoint_id", flat=True)) & accesses.keys()
    else:
        in_mode = {endpoint.id for endpoint in endpoints if endpoint.livemode == event.livemode}
        receivers = {one for one, access in accesses.items() if one in in_mode and access.subscribes_to(event.type)}
    deliveries = [
        _queue(event, endpoint, accesses[endpoint.id].verdict(event.type))
        for endpoint in endpoints
        if endpoint.id in receivers
    ]
    _replace_older(event, deliveries)
    for delivery in deliveries:
        _record_resend(delivery, actor)
    return deliveries


def _replace_older(event: Event, resends: Sequence[Delivery]) -> None:
    """Only an event's newest delivery to an endpoint can count as missed, so it is counted and recovered once."""
    newest = {delivery.endpoint_id: delivery.id for delivery in resends}
    older = [one for one, to in deliveries_of_event(event.id) if newest.get(to, one) != one]
    unsettled = Delivery.objects.filter(id__in=older).exclude(status=Delivery.Status.SUCCEEDED)
    unsettled.exclude(resolution=Delivery.Resolution.TEST).update(resolution=Delivery.Resolution.RESENT)


@transaction.atomic
def send_again(delivery: Delivery, *, actor: Actor) -> Delivery:
    """Send now, in the way that fits its status. Returns the delivery that will make the attempt."""
    changes.lock(delivery.event)  # before the delivery, which is the order of `resend_event`
    if changes.lock(delivery).probe:
        raise Conflict(_("This belongs to a receiver check. Run the check again instead."))
    if require_enabled(delivery.endpoint).verdict(delivery.event.type) == Delivery.Status.PENDING:
        if delivery.status == Delivery.Status.PENDING:
            return retry_delivery(delivery, actor=actor)
        if delivery.status == Delivery.Status.HELD and delivery.resolution != Delivery.Resolution.RESENT:
            return _release(delivery, actor)
        if copies := resend_event(delivery.event, [delivery.endpoint], actor=actor):
            return copies[0]
    raise Conflict(_("The endpoint no longer receives events of this type."))


def require_enabled(endpoint: Endpoint) -> Access:
    if (access := _access(endpoint)).reason:
        raise Conflict(cannot_send(access.reason))
    return access


def cannot_send(reason: models.TextChoices) -> str:
    return _("%(reason)s. Nothing can be sent until that changes.") % {"reason": reason.label}


def _access(endpoint: Endpoint) -> Access:
    if (access := access_of([endpoint.id]).get(endpoint.id)) is None:
        raise Conflict(_("This endpoint has been deleted."))
    return access


def _release(delivery: Delivery, actor: Actor) -> Delivery:
    delivery.status, delivery.next_attempt_at, delivery.failures = Delivery.Status.PENDING, clock.now(), 0
    if delivery.resolution == Delivery.Resolution.DISMISSED:
        delivery.resolution = ""  # someone wants it after all, so it is missed again if it fails
    delivery.save(update_fields=["status", "next_attempt_at", "failures", "resolution"])
    _record_resend(delivery, actor)
    wake_for(delivery)
    return delivery


def _record_resend(delivery: Delivery, actor: Actor) -> None:
    RESENT.record(actor, delivery, after={"event": str(delivery.event), "endpoint": str(delivery.endpoint)})


@transaction.atomic
def send_test(endpoint: Endpoint, *, actor: Actor) -> Delivery:
    """Its first attempt also goes to a disabled endpoint, so that a repair can be tried before enabling."""
    TESTED.record(actor, endpoint)
    return queue_test(endpoint)


def queue_test(endpoint: Endpoint, probe: str = "") -> Delivery:
    if withdrawal := _access(endpoint).withdrawal:
        raise Conflict(cannot_send(withdrawal))
    data = payloads.encode({"id": endpoint.public_id, "object": "webhook_endpoint"}).decode()
    event = Event.objects.create(type=catalog.TEST_TYPE, livemode=False, data=data, position=Event.NOT_IN_FEED)
    return _queue(event, endpoint, Delivery.Status.PENDING, probe)


def _queue(event: Event, endpoint: Endpoint, status: Delivery.Status, probe: str = "") -> Delivery:
    due = clock.now() if status == Delivery.Status.PENDING else None
    resolution = Delivery.Resolution.TEST if event.type == catalog.TEST_TYPE else ""
    delivery = Delivery.objects.create(
        event=event, endpoint=endpoint, status=status, next_attempt_at=due, probe=probe, resolution=resolution
    )
    wake_for(delivery)
    return delivery
