"""An integrator's endpoints stay within the scopes of their application's keys, as those made over the API do."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.translation import gettext as _

from apikeys.admin.display import scope_labels
from apikeys.admin.integrators import may_read
from apikeys.keys import scopes_of_keys
from apikeys.models import Application
from tenants.admin.integrators import is_integrator, own_application
from webhooks.events import catalog
from webhooks.models import Endpoint


def may_read_type(request: HttpRequest, name: str, *, livemode: bool) -> bool:
    """Whether this person may see the data of such events."""
    if known := catalog.event_types.get(name):
        return may_read(request, known.catalog.read_scope, livemode=livemode)
    return name == catalog.TEST_TYPE or not is_integrator(request)


def scopes_on_offer(request: HttpRequest, endpoint: Endpoint) -> set[str]:
    """Those whose events an endpoint's form lets this person choose. A new endpoint has no mode yet."""
    if not is_integrator(request):
        return catalog.reading_scopes()
    modes = (True, False) if endpoint._state.adding else (endpoint.livemode,)
    return catalog.reading_scopes() & scopes_of_keys(own_application(request).pk, *modes)


def check_new(application: Application, values: Mapping[str, Any]) -> None:
    held = catalog.reading_scopes() & scopes_of_keys(application.pk, values["livemode"])
    if not held:
        text = _("The application has no valid key in this mode that may read events. Ask the city for one.")
        raise ValidationError({"livemode": text})
    _refuse("events", catalog.named_scopes(values["events"]) - held)


def check_change(application: Application, endpoint: Endpoint, values: Mapping[str, Any]) -> None:
    """What the endpoint has may stay, so that its URL can be mended while a revoked key waits for its replacement."""
    held = scopes_of_keys(application.pk, endpoint.livemode)
    _refuse("events", catalog.named_scopes(set(values["events"]).difference(endpoint.events)) - held)
    _refuse("scopes", set(values["scopes"]).difference(endpoint.scopes, held))
    if values["filter"] and (values["filter"], set(values["events"])) != (endpoint.filter, set(endpoint.events)):
        # Events that no key may read are held. Which of them a filter lets through would tell what is in them.
        _refuse("filter", catalog.scopes_for(values["events"]).intersection(values["scopes"]) - held)


def _refuse(field: str, missing: set[str]) -> None:
    if missing:
        text = _("For this, a valid key of the application needs these scopes in this mode: %(scopes)s. Ask the city.")
        raise ValidationError({field: text % {"scopes": scope_labels(missing)}})
