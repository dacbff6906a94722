"""What an endpoint's page and the overview say about its options."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from tenants.admin.access import AdminRequest
from tenants.admin.display import day_of
from webhooks.admin.credential_forms import certificate_in_words, client_certificate_of
from webhooks.admin.option_forms import filter_as_text
from webhooks.destinations.http import certificates
from webhooks.models.endpoints import Endpoint, origin_of

CERTIFICATE_NOTICE = timedelta(days=30)
CERTIFICATE_URGENT = timedelta(days=7)


def options(request: AdminRequest, endpoint: Endpoint) -> dict[str, Any]:
    return {"endpoint": endpoint, "filter": filter_as_text(endpoint.filter), "rows": list(_rows(endpoint))}


def _rows(endpoint: Endpoint) -> Iterator[tuple[str, object]]:
    """For viewers too, so of the template and the token URL, which can hold a secret, there is only a hint."""
    if endpoint.template:
        yield _("Template"), _("The body has a shape of its own.")
    if endpoint.ordered:
        yield _("Send in order"), _("yes")
    if endpoint.max_per_minute:
        yield _("Requests per minute, at most"), endpoint.max_per_minute
    if endpoint.batch_size > 1:
        yield _("Events per request, at most"), endpoint.batch_size
    if auth := endpoint.auth:
        yield _("Access token"), _("By OAuth2, from %(server)s") % {"server": origin_of(auth["token_url"])}
    if own := client_certificate_of(endpoint):
        yield _("Client certificate"), certificate_in_words(own)
    for root in certificates.describe(endpoint.ca_certificate):
        yield _("Root certificate of the receiver"), certificate_in_words(root)


def certificate_warning(endpoint: Endpoint) -> tuple[str, bool] | None:
    """The words for a client certificate that has ended or soon will, and whether that is urgent."""
    own, now = client_certificate_of(endpoint), timezone.now()
    if not own or own.expires_at > now + CERTIFICATE_NOTICE:
        return None
    if own.expires_at > now:
        text = _("The client certificate of “%(endpoint)s” expires on %(day)s. Get a new one from whoever issued it.")
    else:
        text = _("The client certificate of “%(endpoint)s” expired on %(day)s. Nothing arrives until it is replaced.")
    return text % {"endpoint": endpoint, "day": day_of(own.expires_at)}, own.expires_at < now + CERTIFICATE_URGENT
