"""Each change to an endpoint."""

from typing import Any

from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _

from apikeys.admin.ownership import OwnedAddition, OwnedChange
from apikeys.models import ApiKey
from tenants.admin.pages import ChangePage
from webhooks.admin import forms
from webhooks.deliveries.recovery import recover_endpoint
from webhooks.deliveries.resending import send_test
from webhooks.endpoints import editing
from webhooks.endpoints.receiver_check import start_check
from webhooks.events import catalog
from webhooks.models import Endpoint


def _show_secret(page: ChangePage, endpoint: Any) -> Any:
    title = _("The secret for the receiver")
    return page.show_secret(endpoint.revealed_secret, endpoint, "webhooks/secret.html", title=title)


class Add(OwnedAddition):
    title = _("Add endpoint")
    intro = _("An endpoint is an address at a vendor, to which events are sent as they happen.")
    form_class = forms.NewEndpointForm

    def perform(self, form: Any) -> Any:
        values = form.cleaned_data
        keys = ApiKey.objects.filter(ApiKey.valid(), application=values["application"], livemode=values["livemode"])
        held = {scope for key in keys for scope in key.scopes}
        # `*` reaches no further than the keys do, or the vendor's own key could not manage the endpoint.
        ceiling = catalog.named_scopes(values["events"]) | (catalog.scopes_for(values["events"]) & held)
        return _show_secret(self, editing.create_endpoint(actor=self.request.actor, scopes=ceiling, **values))


class _WithEndpoint(OwnedChange):
    submit = _("Save")

    def get_form_kwargs(self) -> dict[str, Any]:
        return {**super().get_form_kwargs(), "endpoint": self.object}


class Edit(_WithEndpoint):
    name = "edit"
    title = _("Change endpoint")
    button = _("Change")
    form_class = forms.ChangeEndpointForm

    def perform(self, form: Any) -> None:
        editing.update_endpoint(self.object, actor=self.request.actor, **form.cleaned_data)


class Headers(_WithEndpoint):
    name = "headers"
    title = _("Change custom headers")
    intro = _("Some receivers ask for a header of their own, such as a token. It is sent with every request.")
    has_button = False
    form_class = forms.HeadersForm

    def perform(self, form: Any) -> None:
        editing.update_endpoint(self.object, actor=self.request.actor, headers=form.headers())


class Disable(OwnedChange):
    name = "disable"
    title = _("Disable endpoint")
    button = _("Disable")
    intro = _("Nothing is sent to it any more. New events are held, and you can send them after enabling it again.")
    success = _("The endpoint is disabled.")

    @classmethod
    def applies_to(cls, endpoint: Endpoint) -> bool:
        return not endpoint.disabled_by

    def perform(self, form: Any) -> None:
        editing.disable_endpoint(self.object, actor=self.request.actor)


class Enable(OwnedChange):
    name = "enable"
    title = _("Enable endpoint")
    button = _("Enable")
    intro = _("New events are sent again. Afterwards you decide whether the missed ones follow.")
    success = _("The endpoint is enabled.")
    tone = "primary"

    @classmethod
    def applies_to(cls, endpoint: Endpoint) -> bool:
        return bool(endpoint.disabled_by)

    def perform(self, form: Any) -> None:
        editing.enable_endpoint(self.object, actor=self.request.actor)


class Recover(OwnedChange):
    name = "recover"
    title = _("Send missed events")
    intro = _("Sends now, oldest first, all that has failed, is held or is waiting for another attempt.")
    success = _("The missed events are being sent.")
    form_class = forms.RecoveryForm

    @classmethod
    def applies_to(cls, endpoint: Any) -> bool:
        return not endpoint.access.reason

    def perform(self, form: Any) -> None:
        recover_endpoint(self.object, actor=self.request.actor, **form.cleaned_data)


class Delete(OwnedChange):
    name = "delete"
    title = _("Delete endpoint")
    button = _("Delete")
    intro = _("Its delivery log and all that was not yet sent are deleted too. To pause it, disable it instead.")
    tone = "danger"
    success = _("The endpoint is deleted.")

    def perform(self, form: Any) -> HttpResponse:
        editing.delete_endpoint(self.object, actor=self.request.actor)
        return self.back_to_list()


class RotateSecret(OwnedChange):
    name = "rotate"
    title = _("Rotate secret")
    intro = _("You get a new secret. The old one keeps signing for a while, so that the vendor can switch in peace.")
    has_button = False
    template_name = "webhooks/rotate.html"
    form_class = forms.RotationForm

    def perform(self, form: Any) -> Any:
        return _show_secret(self, editing.rotate_secret(self.object, actor=self.request.actor, **form.cleaned_data))


class EndOverlap(OwnedChange):
    name = "expire"
    title = _("Withdraw the old secret")
    intro = _("From now on only the new secret signs. Do this once the vendor confirms that the receiver accepts it.")
    success = _("The old secret is withdrawn. The vendor can now remove it from the receiver.")
    has_button = False

    @classmethod
    def applies_to(cls, endpoint: Endpoint) -> bool:
        return bool(endpoint.overlap_ends_at)

    def perform(self, form: Any) -> None:
        editing.expire_previous_secret(self.object, actor=self.request.actor)


class Test(OwnedChange):
    name = "test"
    title = _("Send test")
    intro = _("Sends one test event, which holds no real data.")
    has_button = False

    def perform(self, form: Any) -> HttpResponse:
        delivery = send_test(self.object, actor=self.request.actor)
        return HttpResponseRedirect(f"{self.back_url()}?test={delivery.public_id}#trials")


class Check(OwnedChange):
    name = "check"
    title = _("Check the receiver")
    intro = _("Does the receiver accept a real webhook and refuse a forged one? Use it to accept a vendor's work.")
    has_button = False

    def perform(self, form: Any) -> HttpResponse:
        start_check(self.object, actor=self.request.actor)
        return HttpResponseRedirect(f"{self.back_url()}#trials")
