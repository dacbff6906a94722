"""Sending on request: retry, resend and test."""

from collections.abc import Sequence
from functools import partial

from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from apikeys import payloads
from tenants import changes
from tenants.audit import Action, Actor
from tenants.context import city_context
from tenants.db import clock
from tenants.errors import Conflict
from webhooks.deliveries.log import deliveries_of_event
from webhooks.deliveries.ordering import blocked_by
from webhooks.dispatch.wakeups import end_rest, wake_for
from webhooks.endpoints.who_receives_what import Access, access_of
from webhooks.events import catalog
from webhooks.events.examples import example_event
from webhooks.models import Delivery, Endpoint, Event

RETRIED = Action("delivery.retried", _("Next attempt brought forward"))
RESENT = Action("delivery.resent", _("Event sent again"))
TESTED = Action("endpoint.tested", _("Test sent"))


@transaction.atomic
def retry_delivery(delivery: Delivery, *, actor: Actor) -> Delivery:
    """Bring the next attempt forward to now. The schedule then goes on."""
    if delivery.next_attempt_at and (blocker := blocked_by(delivery)):
        raise Conflict(_("This delivery waits for the earlier %(id)s. Retry or skip that one.") % {"id": blocker})
    if (due := changes.lock(delivery).next_attempt_at) is None:
        raise Conflict(_("Only a pending delivery has a next attempt. Resend the event, or recover the endpoint."))
    _wake_for(changes.update(delivery, {"next_attempt_at": min(due, clock.now())}, RETRIED, actor))
    return delivery


@transaction.atomic
def resend_event(event: Event, endpoints: Sequence[Endpoint], *, actor: Actor) -> list[Delivery]:
    """A new delivery of the same event to each of these endpoints that subscribes to it.

    An event that is still in an ordered endpoint's line keeps its delivery, and with that its place.
    """
    changes.lock(event)  # so that of two resends at once, the second sees the first
    accesses = access_of(endpoint.id for endpoint in endpoints)
    if event.position == Event.NOT_IN_FEED:
        receivers = set(event.deliveries.filter(probe="").values_list("endpoint_id", flat=True)) & accesses.keys()
    else:
        in_mode = {endpoint.id for endpoint in endpoints if endpoint.livemode == event.livemode}
        data = payloads.read(event.message(with_personal=False).data)
        subscribed = {one for one, access in accesses.items() if access.subscribes_to(event.type)}
        receivers = {one for one in in_mode & subscribed if accesses[one].lets_through(data)}
    deliveries = [
        _resend(event, endpoint, accesses[endpoint.id].verdict(event.type))
        for endpoint in endpoints
        if endpoint.id in receivers
    ]
    _replace_older(event, deliveries)
    for delivery in deliveries:
        _record_resend(delivery, actor)
    return deliveries


def _resend(event: Event, endpoint: Endpoint, verdict: Delivery.Status) -> Delivery:
    earlier = [one for one, to in deliveries_of_event(event.id) if to == endpoint.id] if endpoint.ordered else []
    for delivery in Delivery.objects.filter(id__in=earlier).order_by("id"):
        if delivery.is_in_line:
            if verdict == Delivery.Status.PENDING:
                _make_due(delivery)
            return delivery
    return _queue(event, endpoint, verdict)


def _replace_older(event: Event, resends: Sequence[Delivery]) -> None:
    """Only an event's newest delivery to an endpoint can count as missed, so it is counted and recovered once.

    Nor can an older one block the line, should the endpoint become ordered.
    """
    newest = {delivery.endpoint_id: delivery.id for delivery in resends}
    older = [one for one, to in deliveries_of_event(event.id) if newest.get(to, one) != one]
    unsettled = Delivery.objects.filter(id__in=older).exclude(status=Delivery.Status.SUCCEEDED)
    unsettled.exclude(resolution=Delivery.Resolution.TEST).update(
        resolution=Delivery.Resolution.RESENT, out_of_turn=True
    )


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
    if delivery.resolution == Delivery.Resolution.DISMISSED:
        # Someone wants it after all, so it is missed again if it fails. The line has gone on without it.
        delivery.resolution, delivery.out_of_turn = "", True
        delivery.save(update_fields=["resolution", "out_of_turn"])
    _make_due(delivery)
    _record_resend(delivery, actor)
    return delivery


def _make_due(delivery: Delivery) -> None:
    """A pending delivery goes on with its schedule, and a failed or held one starts it anew."""
    if changes.lock(delivery).status in (Delivery.Status.SUCCEEDED, Delivery.Status.CANCELLED):
        return
    if delivery.status != Delivery.Status.PENDING:
        delivery.status, delivery.failures = Delivery.Status.PENDING, 0
    delivery.next_attempt_at = clock.now()
    delivery.save(update_fields=["status", "next_attempt_at", "failures"])
    _wake_for(delivery)


def _wake_for(delivery: Delivery) -> None:
    """A delivery in line cannot pass its endpoint's rest by itself, so the rest ends."""
    if delivery.endpoint.ordered and delivery.is_in_line:
        # After the commit: a send loop locks the endpoint's state before its deliveries, and this would be the reverse.
        transaction.on_commit(partial(_end_rest, delivery.endpoint), robust=True)
    wake_for(delivery)


def _end_rest(endpoint: Endpoint) -> None:
    with city_context(endpoint.municipality_id):
        end_rest(endpoint)


def _record_resend(delivery: Delivery, actor: Actor) -> None:
    RESENT.record(actor, delivery, after={"event": str(delivery.event), "endpoint": str(delivery.endpoint)})


@transaction.atomic
def send_test(endpoint: Endpoint, *, actor: Actor, type: str = "") -> Delivery:
    """Send `webhook.test`, or the example of a type.

    Its first attempt also goes to a disabled endpoint, so that a repair can be tried before enabling.
    """
    if type in ("", catalog.TEST_TYPE):
        TESTED.record(actor, endpoint)
        return queue_test(endpoint)
    event = example_event(type)
    if endpoint.livemode:
        message = _("Only an endpoint in test mode gets examples: a live receiver would take one for a real event.")
        raise ValidationError({"type": message})
    if catalog.find_type(type).catalog.read_scope not in _unwithdrawn_access(endpoint).granted:
        raise ValidationError({"type": _("This endpoint may not receive %(name)s.") % {"name": type}})
    TESTED.record(actor, endpoint, after={"event": type})
    event.save(force_insert=True)
    return _queue(event, endpoint, Delivery.Status.PENDING)


def _unwithdrawn_access(endpoint: Endpoint) -> Access:
    if (access := _access(endpoint)).withdrawal:
        raise Conflict(cannot_send(access.withdrawal))
    return access


def queue_test(endpoint: Endpoint, probe: str = "") -> Delivery:
    _unwithdrawn_access(endpoint)
    data = payloads.encode({"id": endpoint.public_id, "object": "webhook_endpoint"}).decode()
    event = Event.objects.create(type=catalog.TEST_TYPE, livemode=False, data=data, position=Event.NOT_IN_FEED)
    return _queue(event, endpoint, Delivery.Status.PENDING, probe)


def _queue(event: Event, endpoint: Endpoint, status: Delivery.Status, probe: str = "") -> Delivery:
    due = clock.now() if status == Delivery.Status.PENDING else None
    resolution = Delivery.Resolution.TEST if event.position == Event.NOT_IN_FEED else ""
    delivery = Delivery.objects.create(
        event=event,
        endpoint=endpoint,
        status=status,
        next_attempt_at=due,
        probe=probe,
        resolution=resolution,
        out_of_turn=True,
    )
    wake_for(delivery)
    return delivery
