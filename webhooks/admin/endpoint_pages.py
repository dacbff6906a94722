"""Each change to an endpoint."""

from copy import copy
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apikeys.admin.display import scope_labels
from apikeys.admin.ownership import UNCHANGED, OwnedAddition, OwnedChange
from tenants.admin.integrators import is_integrator, own_application
from tenants.admin.pages import ChangePage
from webhooks.admin import endpoint_forms, forms, integrators
from webhooks.admin.credential_forms import SECRET_ENTRIES
from webhooks.deliveries.resending import send_test
from webhooks.endpoints import editing
from webhooks.endpoints.receiver_check import start_check
from webhooks.endpoints.who_receives_what import access_of
from webhooks.models import Endpoint


def _show_secret(page: ChangePage, endpoint: Any) -> Any:
    title = _("The secret for the receiver")
    return page.show_secret(endpoint.revealed_secret, endpoint, "webhooks/secret.html", title=title)


def _secret_in_use(endpoint: Endpoint) -> dict[StrOrPromise, object]:
    """Tells one rotation from the next. The page gets only a keyed digest of it."""
    return {_("Signing secret"): [endpoint.secret, endpoint.overlap_ends_at]}


class WithOptions(ChangePage):
    """A page whose form is an `EndpointForm`."""

    template_name = "webhooks/endpoint_form.html"

    def get_form_kwargs(self) -> dict[str, Any]:
        offered = integrators.scopes_on_offer(self.request, self.object or Endpoint())
        return {**super().get_form_kwargs(), "offered_scopes": offered}

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        """A form that comes back lacks its secrets and files. Sent again unwarned, it would keep the old ones."""
        context = super().get_context_data(**kwargs)
        entered = {*self.request.FILES, *filter(self.request.POST.get, SECRET_ENTRIES)}
        return {**context, "lost_entries": [field.label for field in context["form"] or () if field.name in entered]}


class Add(WithOptions, OwnedAddition):
    for_integrators = True
    title = _("Add endpoint")
    intro = _("An endpoint is an address at a vendor, to which events are sent as they happen.")
    form_class = endpoint_forms.NewEndpointForm

    def get_form_kwargs(self) -> dict[str, Any]:
        return {**super().get_form_kwargs(), "endpoint": Endpoint()}

    def perform(self, form: Any) -> Any:
        values = form.values()
        if is_integrator(self.request):
            integrators.check_new(own_application(self.request), values)
        return _show_secret(self, editing.create_endpoint(actor=self.request.actor, **values))


class _WithEndpoint(OwnedChange):
    def get_form_kwargs(self) -> dict[str, Any]:
        return {**super().get_form_kwargs(), "endpoint": self.object}


class _Update(_WithEndpoint):
    submit = _("Save")

    def update(self, **values: Any) -> None:
        """Says what the change did beyond what was asked, or that it was none."""
        before = copy(self.object)
        after = editing.update_endpoint(self.object, actor=self.request.actor, **values)
        if not editing.changed_fields(before, after):
            self.success = UNCHANGED
        if "scopes" in values and (added := set(after.scopes) - set(values["scopes"])):
            text = _("What you chose needs more scopes, so the endpoint may also receive: %(scopes)s.")
            messages.info(self.request, text % {"scopes": scope_labels(added)})
        if "headers" not in values and before.headers and not after.headers:
            messages.warning(self.request, _("The custom headers were removed, because they were for the old server."))
        if set(before.credentials).difference(after.credentials, values):
            messages.warning(self.request, _("The certificates for the old server were removed."))


class Edit(WithOptions, _Update):
    name = "edit"
    for_integrators = True
    title = _("Change endpoint")
    button = _("Change")
    form_class = endpoint_forms.ChangeEndpointForm

    def shown_facts(self) -> dict[StrOrPromise, object]:
        """Keeping or removing one is meant for the one that was stored. The page gets only a keyed digest."""
        endpoint = self.object
        return {
            _("Client secret"): (endpoint.auth or {}).get("client_secret"),
            _("Certificates"): [endpoint.client_certificate_json, endpoint.ca_certificate],
        }

    def perform(self, form: Any) -> None:
        values = form.values()
        if is_integrator(self.request):
            integrators.check_change(own_application(self.request), self.object, values)
        self.update(**values)


class Headers(_Update):
    name = "headers"
    for_integrators = True
    title = _("Change custom headers")
    intro = _("Some receivers ask for a header of their own, such as a token. It is sent with every request.")
    has_button = False
    form_class = forms.HeadersForm

    @classmethod
    def applies_to(cls, endpoint: Endpoint) -> bool:
        return "headers" in endpoint.destination_kind.options

    def shown_facts(self) -> dict[StrOrPromise, object]:
        """A token must not go to a server for which it was not meant."""
        return {_("server"): self.object.origin}

    def perform(self, form: Any) -> None:
        self.update(headers=form.headers())


class Disable(OwnedChange):
    name = "disable"
    for_integrators = True
    title = _("Disable endpoint")
    button = _("Disable")
    intro = _("Nothing is sent to it any more. New events are held, and you can send them after enabling it again.")
    success = _("The endpoint is disabled.")

    @classmethod
    def applies_to(cls, endpoint: Endpoint) -> bool:
        return not endpoint.disabled_by

    def why_not(self) -> StrOrPromise:
        return _("This endpoint is already disabled, so nothing was changed.")

    def perform(self, form: Any) -> None:
        editing.disable_endpoint(self.object, actor=self.request.actor)


class Enable(OwnedChange):
    name = "enable"
    for_integrators = True
    title = _("Enable endpoint")
    button = _("Enable")
    success: StrOrPromise = _("The endpoint is enabled.")
    tone = "primary"

    @property
    def intro(self) -> StrOrPromise:  # type: ignore[override]
        if self.object.ordered and self.object.missed:
            return _("It gets its events in order, so new ones wait until you have sent or dismissed the missed ones.")
        return _("New events are sent again, unless it is suspended. You then decide whether the missed ones follow.")

    @classmethod
    def applies_to(cls, endpoint: Endpoint) -> bool:
        return bool(endpoint.disabled_by)

    def why_not(self) -> StrOrPromise:
        return _("This endpoint is not disabled, so nothing was changed.")

    def shown_facts(self) -> dict[StrOrPromise, object]:
        return {_("URL"): self.object.url}

    def perform(self, form: Any) -> None:
        editing.enable_endpoint(self.object, actor=self.request.actor)
        if reason := access_of([self.object.id])[self.object.id].reason:
            text = gettext("The endpoint is no longer disabled, but still suspended. %(reason)s.")
            self.success = text % {"reason": reason.label}


class Delete(OwnedChange):
    name = "delete"
    for_integrators = True
    title = _("Delete endpoint")
    button = _("Delete")
    intro = _("Its delivery log and all that was not yet sent are deleted too. To pause it, disable it instead.")
    tone = "danger"
    success = _("The endpoint is deleted.")

    def perform(self, form: Any) -> HttpResponse:
        editing.delete_endpoint(self.object, actor=self.request.actor)
        return self.back_to_list()


class RotateSecret(_WithEndpoint):
    name = "rotate"
    for_integrators = True
    title = _("Rotate secret")
    intro = _("You get a new secret. The old one can keep signing for a while, so that the vendor can switch in peace.")
    has_button = False
    template_name = "webhooks/rotate.html"
    form_class = forms.RotationForm

    @classmethod
    def applies_to(cls, endpoint: Endpoint) -> bool:
        return endpoint.destination_kind.is_signed

    def shown_facts(self) -> dict[StrOrPromise, object]:
        return _secret_in_use(self.object)

    def perform(self, form: Any) -> Any:
        return _show_secret(self, editing.rotate_secret(self.object, actor=self.request.actor, **form.cleaned_data))


class EndOverlap(OwnedChange):
    name = "expire"
    for_integrators = True
    title = _("Withdraw the old secret")
    intro = _("From now on only the new secret signs. Do this once the vendor confirms that the receiver accepts it.")
    success = _("The old secret is withdrawn. The vendor can now remove it from the receiver.")
    has_button = False

    @classmethod
    def applies_to(cls, endpoint: Endpoint) -> bool:
        return bool(endpoint.overlap_ends_at)

    def why_not(self) -> StrOrPromise:
        return _("No old secret signs any more, so nothing was changed.")

    def shown_facts(self) -> dict[StrOrPromise, object]:
        return _secret_in_use(self.object)

    def perform(self, form: Any) -> None:
        editing.expire_previous_secret(self.object, actor=self.request.actor)


class _Trial(OwnedChange):
    def refusal(self) -> StrOrPromise:
        if withdrawal := self.object.access.withdrawal:
            return _("Not sent. %(reason)s.") % {"reason": withdrawal.label}
        return super().refusal()


class Test(_Trial, _WithEndpoint):
    name = "test"
    for_integrators = True
    title = _("Send test")
    intro = _("Sends one test event, which holds no real data.")
    has_button = False
    form_class = forms.TestForm

    def perform(self, form: Any) -> HttpResponse:
        delivery = send_test(self.object, actor=self.request.actor, **form.cleaned_data)
        return HttpResponseRedirect(f"{self.back_url()}?test={delivery.public_id}#trials")


class Check(_Trial):
    name = "check"
    for_integrators = True
    title = _("Check the receiver")
    intro = _("Does the receiver accept a real webhook and refuse a forged one? Use it to accept a vendor's work.")
    has_button = False

    @classmethod
    def applies_to(cls, endpoint: Endpoint) -> bool:
        return endpoint.destination_kind.is_signed

    def perform(self, form: Any) -> HttpResponse:
        start_check(self.object, actor=self.request.actor)
        return HttpResponseRedirect(f"{self.back_url()}#trials")
