"""What webhooks add to the pages of keys and applications."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django_stubs_ext import StrOrPromise

from apikeys.admin.applications import ApplicationAdmin, EndAccess
from apikeys.admin.dashboard import needed_keys
from apikeys.admin.display import scope_labels
from apikeys.admin.key_pages import Offer, Revoke
from apikeys.admin.keys import KeyAdmin
from apikeys.admin.ownership import OwnedChange, may_change
from apikeys.models import ApiKey, Application
from apikeys.rotation import descendants
from tenants.admin.access import AdminRequest
from tenants.admin.dashboard import Panel
from tenants.admin.display import with_help
from tenants.admin.integrators import is_integrator, own_application
from tenants.admin.sites import city_site
from webhooks.admin.display import endpoint_status, with_access
from webhooks.endpoints import key_dependence
from webhooks.models import Endpoint


def _endpoints_field(details: dict[Endpoint, str], **options: Any) -> forms.Field:
    field: Any = forms.ModelMultipleChoiceField(
        Endpoint.existing().filter(id__in=[endpoint.id for endpoint in details]).order_by("id"),
        widget=forms.CheckboxSelectMultiple,
        **options,
    )
    field.label_from_instance = lambda one: with_help(one, details[one])
    return field  # type: ignore[no-any-return]


def _shortfalls(key: ApiKey) -> dict[Endpoint, str]:
    endpoints = key_dependence.endpoints_beside(key) if key.status == ApiKey.Status.ACTIVE else []
    return {one: scope_labels(missing) for one in endpoints if (missing := key_dependence.shortfall(key, one))}


class RaiseMaxScopes(OwnedChange):
    name = "endpoints"
    title = _("Let endpoints receive more")
    intro = _("An endpoint keeps the scopes that it was made with. A key's new scope reaches it only if you say so.")
    submit = _("Save")
    has_button = False

    @classmethod
    def applies_to(cls, key: ApiKey) -> bool:
        return bool(_shortfalls(key))

    def shown_facts(self) -> dict[StrOrPromise, object]:
        """A scope that the key gained since, or a new server, is not what the reader agreed to."""
        return {_("scopes"): [(one.origin, scopes) for one, scopes in _shortfalls(self.object).items()]}

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        form.fields["endpoints"] = _endpoints_field(_shortfalls(self.object), label=_("These also receive"))
        return form

    def perform(self, form: Any) -> None:
        endpoints = form.cleaned_data["endpoints"]
        key_dependence.raise_max_scopes(self.object, endpoints, actor=self.request.actor)
        text = ngettext(
            "%(count)d endpoint may now receive more.", "%(count)d endpoints may now receive more.", len(endpoints)
        )
        self.success = text % {"count": len(endpoints)}


def _offer_to_raise(request: AdminRequest, key: ApiKey) -> dict[str, Any]:
    return {"key": key, "shortfalls": _shortfalls(key).items() if may_change(request, key) else ()}


def _losses(request: AdminRequest, key: ApiKey) -> dict[str, Any]:
    return {"losses": [(loss, scope_labels(loss.scopes)) for loss in key_dependence.losses([key])]}


def _offer_to_disable(key: ApiKey) -> forms.Field | None:
    suspect = {one.id for one in (key, *descendants(key))}
    enabled = [endpoint for endpoint in key_dependence.endpoints_beside(key) if not endpoint.disabled_by]
    touched = {endpoint: endpoint.origin for endpoint in enabled if suspect.intersection(endpoint.key_ids)}
    label = _("Also disable endpoints that this key, or one rotated from it, made or changed")
    hint = _("Tick them if the key may have been stolen: a thief could have pointed them at a server of their own.")
    return _endpoints_field(touched, label=label, help_text=hint, required=False) if touched else None


def _endpoints_of(request: AdminRequest, application: Application) -> dict[str, Any]:
    endpoints = with_access(Endpoint.existing().filter(application=application).select_related("state").order_by("id"))
    return {
        "application": application,
        "rows": [(endpoint, endpoint_status(endpoint)) for endpoint in endpoints],
        "may_change": may_change(request, application),
    }


def _own_endpoints(request: AdminRequest) -> dict[str, Any]:
    return _endpoints_of(request, own_application(request)) if is_integrator(request) else {}


KeyAdmin.pages.append(RaiseMaxScopes)
KeyAdmin.notices.append(Panel("webhooks/offer_to_raise.html", _offer_to_raise, 30))
Revoke.notices.append(Panel("webhooks/losses.html", _losses, for_integrators=True))
Revoke.offers.append(Offer("endpoints", _offer_to_disable, key_dependence.disable_endpoints, for_integrators=True))
ApplicationAdmin.panels.append(Panel("webhooks/application_endpoints.html", _endpoints_of, 20))
EndAccess.notices.append(Panel("webhooks/endpoints_to_disable.html", _endpoints_of))
city_site.dashboard.panels.append(Panel("webhooks/own_endpoints.html", _own_endpoints, 2, for_integrators=True))
needed_keys.append(lambda keys: [loss.key.id for loss in key_dependence.losses(keys)])
