"""The words for why nothing is sent just now: no worker, a pause, a rate, or an earlier event."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from tenants.admin.display import exact_time
from tenants.db import clock
from webhooks.admin.display import counted
from webhooks.admin.explanations import explain_blocker
from webhooks.deliveries.queue_health import live_workers
from webhooks.destinations.config import load_configs
from webhooks.destinations.interface import Limits
from webhooks.destinations.kinds import destination_for
from webhooks.models import Delivery, Endpoint, EndpointState


def no_worker() -> str:
    """The words for a stopped worker, and nothing while one is running."""
    if live_workers():
        return ""
    return _("Nothing is being sent at present, because no worker is running. Events wait for it. Tell the operator.")


def pause_ends(endpoint_ids: Iterable[UUID]) -> dict[UUID, Any]:
    pausing = EndpointState.objects.filter(endpoint__in=endpoint_ids, not_before__gt=clock.now())
    return dict(pausing.values_list("endpoint", "not_before"))


def pause_of(endpoint: Endpoint) -> str:
    """The words for a pause that the receiver has asked for, and nothing outside one."""
    if not (end := pause_ends([endpoint.id]).get(endpoint.id)):
        return ""
    if limits_of(endpoint).gather:
        return _("Events are gathered until %(time)s, and then go in one message.") % {"time": exact_time(end)}
    text = _("The receiver has asked for a pause until %(time)s. Until then it gets only what someone sends by hand.")
    return text % {"time": exact_time(end)}


def pace_of(endpoint: Endpoint) -> str:
    """The words for a rate that holds back the next request, and nothing otherwise."""
    is_paced = EndpointState.objects.filter(pk=endpoint.pk, paced_until__gt=clock.now()).exists()
    if not (is_paced and (rate := limits_of(endpoint).max_per_minute)):
        return ""
    text = ngettext(
        "Waiting for its turn, because the endpoint gets at most %(count)d request a minute.",
        "Waiting for its turn, because the endpoint gets at most %(count)d requests a minute.",
        rate,
    )
    return text % {"count": rate}


def limits_of(endpoint: Endpoint) -> Limits:
    return destination_for(load_configs([endpoint.id])[endpoint.id]).limits


def blockage(blocker: Delivery | None) -> dict[str, Any]:
    """What webhooks/blocked.html needs."""
    return {"blocker": blocker, "blocking": blocker and explain_blocker(blocker)}


def report_queued(request: HttpRequest, *, events: int) -> None:
    """Says that they are being sent only if a worker is there to send them."""
    values = {"count": counted(events)}
    if stopped := no_worker():
        text = ngettext("%(count)s event is queued.", "%(count)s events are queued.", events)
        messages.warning(request, f"{text % values} {stopped}")
    else:
        text = ngettext("%(count)s event is being sent.", "%(count)s events are being sent.", events)
        messages.success(request, text % values)
