"""Adding a chat or a mailbox, and asking a mailbox to confirm."""

from typing import Any

from django.http import HttpRequest
from django.shortcuts import render
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from tenants.admin.pages import ChangePage
from webhooks.admin.endpoint_forms import NewOwnEndpointForm
from webhooks.admin.endpoint_pages import WithOptions
from webhooks.destinations.kind import Kind
from webhooks.destinations.kinds import KINDS, WEBHOOK
from webhooks.endpoints import consent, editing
from webhooks.models import Endpoint


def _offered() -> dict[str, Kind]:
    return {name: kind for name, kind in KINDS.items() if kind is not WEBHOOK}


class AddForPeople(WithOptions):
    """First asks for the kind, which decides the form's fields."""

    name = "notify"
    title: StrOrPromise = _("Add chat or mail")
    intro = _("People get events as readable messages. These never hold personal fields, such as a phone number.")
    per_object = False
    form_class = NewOwnEndpointForm
    submit = _("Add endpoint")

    @cached_property
    def kind(self) -> Kind | None:
        return _offered().get(self.request.GET.get("kind", ""))

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if self.kind:
            return super().get(request, *args, **kwargs)
        context = self.get_context_data(form=None, kinds=_offered().values())
        return render(request, "webhooks/choose_kind.html", context)

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return super().post(request, *args, **kwargs) if self.kind else self.get(request)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        if self.kind:
            kwargs["title"] = _("Send events to: %(kind)s") % {"kind": self.kind.label}
        return super().get_context_data(**kwargs)

    def get_form_kwargs(self) -> dict[str, Any]:
        return {**super().get_form_kwargs(), "endpoint": Endpoint(kind=self.request.GET["kind"])}

    def perform(self, form: Any) -> Endpoint:
        endpoint = editing.create_endpoint(actor=self.request.actor, kind=form.endpoint.kind, **form.values())
        self.success = _("The endpoint is added.") if endpoint.consent else _("The endpoint is added. Now send a test.")
        return endpoint


class AskAgain(ChangePage):
    name = "ask"
    title = _("Ask to confirm again")
    intro = _(
        "The address gets another mail with a link to confirm. If it has unsubscribed, do this only at its request."
    )
    success = _("A mail with the link is queued.")
    has_button = False

    @classmethod
    def is_available(cls, request: Any, endpoint: Endpoint) -> bool:
        return bool(endpoint.consent)

    def shown_facts(self) -> dict[StrOrPromise, object]:
        return {_("Mail address"): self.object.url, _("status"): self.object.consent}

    def perform(self, form: Any) -> None:
        consent.ask_again(self.object, actor=self.request.actor)
