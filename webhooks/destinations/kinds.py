"""The kinds of destination. A new one is a module with a `Kind`, and its name in `KINDS`."""

from functools import lru_cache

from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from tenants.errors import Conflict
from webhooks.destinations.config import EndpointConfig
from webhooks.destinations.http import addresses
from webhooks.destinations.http.destination import HttpDestination
from webhooks.destinations.interface import Destination
from webhooks.destinations.kind import Kind
from webhooks.destinations.people.mail import MAIL
from webhooks.destinations.people.slack import SLACK
from webhooks.destinations.people.teams import TEAMS
from webhooks.models.endpoints import WEBHOOK_KIND, Endpoint, origin_of

OPTIONS = frozenset(
    {"profile", "headers", "filter", "template", "ordered", "max_per_minute", "batch_size", "language"}
    | {"auth", "client_certificate", "ca_certificate"}
)

WEBHOOK = Kind(
    name=WEBHOOK_KIND,
    label=_("Webhook"),
    destination=HttpDestination,
    address_label=_("URL"),
    address_help=_("The vendor gives you this address. It starts with https://."),
    check_address=addresses.check_url,
    origin=origin_of,
    options=OPTIONS - {"language"},
)

KINDS = {kind.name: kind for kind in (WEBHOOK, TEAMS, SLACK, MAIL)}


@lru_cache(maxsize=4096)
def destination_for(config: EndpointConfig) -> Destination:
    return KINDS[config.kind].destination(config)


def kind_named(name: str) -> Kind:
    if name not in KINDS:
        raise ValidationError({"kind": _("There is no such kind of destination.")})
    return KINDS[name]


def check_options(endpoint: Endpoint) -> None:
    """It has only the options of its kind, and a language if that is one of them."""
    kind, plain = endpoint.destination_kind, Endpoint()
    for name in sorted(OPTIONS - kind.options - {"profile"}):  # the profile is never blank, and other kinds ignore it
        if getattr(endpoint, name) != getattr(plain, name):
            raise ValidationError({name: _("This kind of destination does not have this option.")})
    if "language" in kind.options and not endpoint.language:
        raise ValidationError({"language": _("Choose the language of the messages.")})


def require_signed(endpoint: Endpoint) -> None:
    if not endpoint.destination_kind.is_signed:
        raise Conflict(_("What this endpoint gets is not signed."))
