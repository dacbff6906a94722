"""The two pages that a mail's recipient opens. They need no account, and only a POST changes anything.

A mail scanner opens every link, so a GET only asks. The token in the address is the proof, so there is no CSRF token,
which a mail program's one-click unsubscribe (RFC 8058) could not send.
"""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import re_path
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from tenants.context import city_context
from webhooks.admin.display import describe
from webhooks.destinations.people.links import Purpose
from webhooks.endpoints import consent
from webhooks.events import catalog
from webhooks.models import Endpoint


@csrf_exempt
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def answer(request: HttpRequest, purpose: Purpose, endpoint_id: str, token: str) -> HttpResponse:
    if not (endpoint := consent.find(purpose, UUID(endpoint_id), token)):
        return _page(request, "invalid", _("This link no longer works"), status=404)
    city = endpoint.municipality
    if request.method == "POST":
        with city_context(city):
            (consent.confirm if purpose == "confirm" else consent.unsubscribe)(endpoint, token)
    facts = {"city": city.name, "address": endpoint.url, "events": _events_of(endpoint)}
    if endpoint.consent == Endpoint.Consent.WITHDRAWN:
        return _page(request, "unsubscribed", _("You are unsubscribed"), **facts)
    if purpose == "unsubscribe":
        return _page(request, "unsubscribe", _("Unsubscribe"), **facts)
    if not endpoint.consent:
        return _page(request, "confirmed", _("The address is confirmed"), **facts)
    if consent.may_confirm(endpoint):
        return _page(request, "confirm", _("Confirm the address"), **facts)
    return _page(request, "expired", _("This link no longer works"), status=410, city=city.name)


def _events_of(endpoint: Endpoint) -> list[str]:
    if catalog.EVERYTHING in endpoint.events:
        return [_("All of the city's events, also of types that are added later")]
    return [describe(pattern) for pattern in endpoint.events]


def _page(request: HttpRequest, step: str, title: str, status: int = 200, **facts: object) -> HttpResponse:
    return render(request, "webhooks/recipient.html", {"step": step, "title": title, **facts}, status=status)


urlpatterns = [
    re_path(
        r"^(?P<purpose>confirm|unsubscribe)/(?P<endpoint_id>[0-9a-f]{32})/(?P<token>[0-9a-f]{32})/$",
        answer,
        name="recipient",
    )
]
