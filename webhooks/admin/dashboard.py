"""What the city's dashboard says about webhooks."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from apikeys.admin.dashboard import offer_fix
from tenants.admin.access import AdminRequest
from tenants.admin.dashboard import Attention, Panel, Step
from tenants.admin.display import admin_url, exact_time
from tenants.admin.integrators import for_integrators, is_integrator, own_application
from tenants.admin.sites import city_site
from tenants.db import clock
from webhooks.admin.activity import activity
from webhooks.admin.chart import charts
from webhooks.admin.display import missed_sentence, with_access
from webhooks.admin.holdups import no_worker
from webhooks.admin.option_panels import certificate_warning
from webhooks.deliveries import retention
from webhooks.endpoints.health import WARN_AFTER
from webhooks.endpoints.who_receives_what import Status
from webhooks.models import Delivery, Endpoint

DELETION_NOTICE = timedelta(days=7)
OVERDUE_AFTER = timedelta(minutes=1)
_NOT_NEEDED = ("secret", "previous_secret", "headers_json", "auth_json", "ca_certificate", "template")  # to decrypt


@for_integrators
def _endpoints(request: AdminRequest) -> Iterator[Attention]:
    own = Endpoint.existing().select_related("state").defer(*_NOT_NEEDED)
    if is_integrator(request):
        own = own.filter(application=own_application(request))
    if not request.user.is_superuser:  # only the operator can see to the operator's endpoints
        own = own.exclude(application__is_operator=True)
    for endpoint in with_access(own.order_by("id")):
        yield from _trouble(endpoint)
        if endpoint.disabled_by != Endpoint.DisabledBy.REQUEST and (warning := certificate_warning(endpoint)):
            text, is_urgent = warning
            yield offer_fix(request, text, endpoint, "edit", _("Replace it"), is_urgent and endpoint.livemode)
        if endpoint.missed:
            yield _missed(request, endpoint)


def _trouble(endpoint: Any) -> Iterator[Attention]:
    reason, since = endpoint.access.reason, endpoint.state.failing_since
    if reason and reason != Endpoint.DisabledBy.REQUEST:
        text = _("The endpoint “%(endpoint)s” receives nothing. %(reason)s.")
        text %= {"endpoint": endpoint, "reason": reason.label}
        yield Attention(
            text, admin_url(endpoint), _("See what to do"), urgent=endpoint.livemode and not endpoint.consent
        )
    elif since and not reason:
        text = _("Nothing has arrived at the endpoint “%(endpoint)s” since %(time)s.")
        text %= {"endpoint": endpoint, "time": exact_time(since)}
        lasts = endpoint.state.gave_up or since < timezone.now() - WARN_AFTER
        yield Attention(text, admin_url(endpoint), _("See why"), urgent=endpoint.livemode and lasts)


def _missed(request: AdminRequest, endpoint: Any) -> Attention:
    urgent = retention.deletion_of(endpoint.missed.since) < timezone.now() + DELETION_NOTICE
    if endpoint.access.status == Status.ENABLED:
        return offer_fix(request, missed_sentence(endpoint), endpoint, "recover", _("Send missed events"), urgent)
    return Attention(missed_sentence(endpoint), f"{admin_url(endpoint)}#missed", _("See what to do"), urgent)


@for_integrators
def _stalled(request: AdminRequest) -> Iterator[Attention]:
    overdue = Delivery.objects.filter(status=Delivery.Status.PENDING, next_attempt_at__lt=clock.now() - OVERDUE_AFTER)
    if is_integrator(request):
        overdue = overdue.filter(endpoint__application=own_application(request))
    if (text := no_worker()) and overdue.exists():
        yield Attention(text, reverse("admin:webhooks_delivery_changelist"), _("All deliveries"), urgent=True)


def _first_steps(request: AdminRequest) -> Iterator[Step]:
    yield Step(
        _("Add an endpoint"),
        _("Only if a vendor is to learn of events at once. A vendor whose key allows it can also add its own."),
        reverse("admin:webhooks_endpoint_add"),
        done=Endpoint.existing().exclude(application__is_operator=True).exists(),
        order=20,
        optional=True,
    )


city_site.dashboard.attention[:0] = [_stalled, _endpoints]
city_site.dashboard.first_steps.append(_first_steps)
city_site.dashboard.panels += [
    Panel("webhooks/charts.html", charts, 10),
    Panel("webhooks/activity_panel.html", activity, 20),
]
