"""Endpoints that keep failing: one mail when it is clearly no hiccup, and one when they are disabled."""

from datetime import timedelta

from django.db import models, transaction
from django.utils import timezone

from apikeys.mail import mail_about
from tenants import changes
from tenants.audit import SYSTEM
from tenants.context import all_cities, city_context
from tenants.db import clock
from webhooks.endpoints.editing import disable_endpoint
from webhooks.models import Endpoint, EndpointState
from webhooks.models.dispatch import FAILING_UNWARNED

WARN_AFTER = timedelta(hours=1)
DISABLE_AFTER = timedelta(days=5)


def review_failing_endpoints() -> None:
    # The first condition of each follows from its second. It leads to an index, past those that merely go on failing.
    long_failing = models.Q(failing_since__lte=clock.now() - DISABLE_AFTER) & _to_disable()
    unwarned = FAILING_UNWARNED & _to_warn()
    with all_cities():
        states = list(EndpointState.objects.filter(long_failing | unwarned).select_related("endpoint"))
    for state in states:
        with city_context(state.municipality_id):
            _review(state.endpoint)


def _failing_for(span: timedelta) -> models.Q:
    """Measured up to the latest failure, so that an endpoint is never judged by silence."""
    return models.Q(last_failure_at__gte=models.F("failing_since") + span)


def _to_warn() -> models.Q:
    return (_failing_for(WARN_AFTER) | models.Q(gave_up=True)) & models.Q(warned_at=None, endpoint__disabled_by="")


def _to_disable() -> models.Q:
    return _failing_for(DISABLE_AFTER) & models.Q(endpoint__disabled_by="")


@transaction.atomic
def _review(endpoint: Endpoint) -> None:
    changes.lock(endpoint)
    state = EndpointState.objects.filter(pk=endpoint.pk)
    if failing := state.filter(_to_disable()).first():
        disable_endpoint(endpoint, actor=SYSTEM, by=Endpoint.DisabledBy.FAILURES)
        _tell(endpoint, failing, "disabled")
    elif failing := state.filter(_to_warn()).first():
        state.update(warned_at=timezone.now())
        _tell(endpoint, failing, "failing")


def _tell(endpoint: Endpoint, state: EndpointState, news: str) -> None:
    """A chat or a mailbox has no vendor, no receiver to repair and no API, so its mails have words of their own."""
    template = f"webhooks/mail/{'endpoint' if endpoint.destination_kind.is_signed else 'messages'}_{news}.txt"
    mail_about(endpoint.application, template, {"endpoint": endpoint, "since": state.failing_since})
