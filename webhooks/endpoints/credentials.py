"""The options by which an endpoint and its receiver know each other: `auth`, `client_certificate`, `ca_certificate`."""

from collections.abc import Mapping
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from webhooks.destinations.http.certificates import check_client_certificate, check_roots
from webhooks.destinations.http.oauth2 import check_auth
from webhooks.endpoints.checking import Checks, check_each
from webhooks.models import Endpoint

COLUMNS = {"auth": "auth_json", "client_certificate": "client_certificate_json", "ca_certificate": "ca_certificate"}

_CHECKS: Checks = {
    "auth": check_auth,
    "client_certificate": check_client_certificate,
    "ca_certificate": check_roots,
}


def take_from(values: dict[str, Any]) -> dict[str, Any]:
    """Removes these options from `values`, and returns them checked. It looks a host up, so no transaction is open."""
    given = {name: values.pop(name) for name in COLUMNS if name in values}
    filled = {name: value for name, value in given.items() if value not in (None, "")}
    return dict.fromkeys(given) | check_each(filled, _CHECKS)


def apply(endpoint: Endpoint, checked: Mapping[str, Any], *, has_moved: bool = False) -> None:
    """Call once the URL and headers are set. What was meant for one server never moves with the URL to another."""
    for name, column in COLUMNS.items():
        if has_moved:
            setattr(endpoint, column, "")
        if name in checked:
            value = _with_secret(checked[name], endpoint.auth) if name == "auth" else checked[name]
            setattr(endpoint, column, _as_text(value))
    if endpoint.auth_json and "authorization" in map(str.lower, endpoint.headers):
        raise ValidationError({"auth": _("OAuth2 sets the Authorization header. Remove your own header of that name.")})


def _with_secret(auth: dict[str, str] | None, stored: dict[str, str] | None) -> dict[str, str] | None:
    if auth is None or auth.get("client_secret"):
        return auth
    if stored is None or stored["token_url"] != auth["token_url"]:
        message = _("Give the client secret. A stored one is kept only while the token URL and the server stay.")
        raise ValidationError({"auth": message})
    return auth | {"client_secret": stored["client_secret"]}


def _as_text(value: Mapping[str, str] | str | None) -> str:
    if isinstance(value, Mapping):
        return msgspec.json.encode({name: str(text) for name, text in value.items()}).decode()
    return value or ""
