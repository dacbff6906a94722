"""How keys and scopes are put into words."""

from collections.abc import Iterable

from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from apikeys import scopes
from apikeys.auth import networks
from apikeys.auth.rules import is_entitled, products_of
from apikeys.models import ApiKey, Key
from tenants.admin.display import Tone, badge, exact_time, relative_time
from tenants.admin.integrators import is_integrator
from tenants.client_addresses import parse_address

_TONES: dict[str, Tone] = {ApiKey.Status.ACTIVE: "good", ApiKey.Status.EXPIRED: "warning"}


def key_status(key: ApiKey) -> str:
    """Reads the key's application, city and plan."""
    if key.status == ApiKey.Status.ACTIVE and why_refused(key):
        return badge(_("Not in the plan") if key.municipality.is_active else _("City deactivated"), "warning")
    return status_badge(key)


def status_badge(key: Key) -> str:
    return badge(key.status.label, _TONES.get(key.status, "neutral"))


def last_use(key: ApiKey) -> StrOrPromise:
    return relative_time(key.usage.last_used_at, _("never"))


def scope_label(name: str) -> str:
    """A scope outlives its catalogue's file, and then has only its name."""
    return str(scopes.registry[name].label) if name in scopes.registry else name


def scope_labels(names: Iterable[str]) -> str:
    return ", ".join(map(scope_label, sorted(names)))


def scope_list(names: Iterable[str], in_effect: Iterable[str]) -> str:
    idle = set(names) - set(in_effect)
    items = [(scope_label(n), n, badge(_("Without effect"), "warning") if n in idle else "") for n in names]
    if not items:
        return _("none")
    return format_html("<ul>{}</ul>", format_html_join("", '<li>{} <code class="quiet">{}</code> {}</li>', items))


def scopes_of(key: ApiKey) -> str:
    sold = products_of(key.municipality, is_operator=key.application.is_operator)
    return scope_list(key.scopes, scopes.in_plan(key.effective_scopes, sold))


def origin_of(request: HttpRequest, key: ApiKey) -> str:
    """Who asked for a successor. An integrator is not told the names of staff."""
    values = {"time": exact_time(key.created_at), "who": key.created_by, "key": key.rotated_with}
    if key.rotated_with:
        return _("issued on %(time)s over the API, with the key %(key)s") % values
    if is_integrator(request):
        return _("issued on %(time)s by the city or the operator") % values
    return _("issued on %(time)s by %(who)s") % values


def why_refused_elsewhere(key: ApiKey) -> str:
    """About the latest request from outside the key's networks, until its address is allowed."""
    usage = key.usage
    if not usage.refused_at or networks.allow(key.allowed_networks, parse_address(usage.refused_address)):
        return ""
    message = _(
        "On %(time)s the API refused this key (error 401) because the request came from %(address)s, which is outside "
        "its allowed networks. If that was not the vendor, the key may have been stolen."
    )
    return message % {"time": exact_time(usage.refused_at), "address": usage.refused_address or _("an unknown address")}


def why_refused(key: ApiKey) -> str:
    """The cause that the API's uniform 401 keeps from the caller, or that of a 403 for every route."""
    if key.revoked_at:
        message = _("The API refuses this key (error 401) because it was revoked on %(time)s.")
        return message % {"time": exact_time(key.revoked_at)}
    if key.expires_at and key.status == ApiKey.Status.EXPIRED:
        message = _("The API refuses this key (error 401) because it expired on %(time)s.")
        return message % {"time": exact_time(key.expires_at)}
    if not key.municipality.is_active:
        return _("The API refuses this key (error 401) because the city is deactivated.")
    if not is_entitled(key.municipality, is_operator=key.application.is_operator):
        return _("The key is valid, but the city's plan does not include the API (error 403). Ask the operator.")
    return ""
