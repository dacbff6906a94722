"""What the city's dashboard says about webhooks."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from apikeys.admin.dashboard import offer_fix
from tenants.admin.access import AdminRequest
from tenants.admin.dashboard import Attention, Panel, Step
from tenants.admin.display import admin_url, day_of, exact_time
from tenants.admin.sites import city_site
from tenants.ids import time_of
from webhooks.admin.chart import charts
from webhooks.admin.display import with_access
from webhooks.admin.live import activity
from webhooks.deliveries import retention
from webhooks.deliveries.log import oldest_held
from webhooks.endpoints.health import WARN_AFTER
from webhooks.endpoints.who_receives_what import Status
from webhooks.models import Endpoint

DELETION_NOTICE = timedelta(days=7)


def _endpoints(request: AdminRequest) -> Iterator[Attention]:
    own = Endpoint.existing().exclude(application__is_operator=True).select_related("state")
    endpoints = with_access(own.defer("secret", "previous_secret", "headers_json").order_by("id"))
    held = oldest_held(endpoint.id for endpoint in endpoints)
    for endpoint in endpoints:
        yield from _trouble(endpoint)
        if oldest := held[endpoint.id]:
            yield from _held(request, endpoint, time_of(oldest))


def _trouble(endpoint: Any) -> Iterator[Attention]:
    reason, since = endpoint.access.reason, endpoint.state.failing_since
    if reason and reason != Endpoint.DisabledBy.REQUEST:
        text = _("The endpoint “%(endpoint)s” receives nothing. %(reason)s.")
        text %= {"endpoint": endpoint, "reason": reason.label}
        yield Attention(text, admin_url(endpoint), _("See what to do"), urgent=endpoint.livemode)
    elif since and not reason:
        text = _("Nothing has arrived at the endpoint “%(endpoint)s” since %(time)s.")
        text %= {"endpoint": endpoint, "time": exact_time(since)}
        lasts = endpoint.state.gave_up or since < timezone.now() - WARN_AFTER
        yield Attention(text, admin_url(endpoint), _("See why"), urgent=endpoint.livemode and lasts)


def _held(request: AdminRequest, endpoint: Any, since: datetime) -> Iterator[Attention]:
    left = max(since - retention.cutoff(), timedelta())
    text = _("Events are held for “%(endpoint)s”. The oldest will be deleted on %(day)s.")
    text %= {"endpoint": endpoint, "day": day_of(timezone.now() + left)}
    if endpoint.access.status == Status.ENABLED:
        yield offer_fix(request, text, endpoint, "recover", _("Send missed events"), left < DELETION_NOTICE)
    elif left < DELETION_NOTICE:
        yield Attention(text, admin_url(endpoint), _("See what to do"), urgent=True)


def _first_steps(request: AdminRequest) -> Iterator[Step]:
    yield Step(
        _("Add an endpoint"),
        _("Only if a vendor is to learn of events at once. A vendor whose key allows it can also add its own."),
        reverse("admin:webhooks_endpoint_add"),
        done=Endpoint.existing().exclude(application__is_operator=True).exists(),
        order=20,
        optional=True,
    )


city_site.dashboard.attention.insert(0, _endpoints)
city_site.dashboard.first_steps.append(_first_steps)
city_site.dashboard.panels += [Panel("webhooks/charts.html", charts, 10), Panel("webhooks/live.html", activity, 20)]
