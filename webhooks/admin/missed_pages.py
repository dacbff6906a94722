"""Sending and dismissing an endpoint's missed events."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django_stubs_ext import StrOrPromise

from apikeys.admin.ownership import OwnedChange
from tenants.admin.dashboard import Panel
from tenants.ids import new_id, parse_public_id, public_id
from webhooks.admin.display import counted
from webhooks.admin.forms import RecoveryForm
from webhooks.admin.holdups import report_queued
from webhooks.deliveries import recovery
from webhooks.deliveries.resending import cannot_send
from webhooks.models import DELIVERY_PREFIX

_NONE_MISSED = _("No event was missed, so there is nothing to do.")


def _barred(count: int) -> str:
    text = ngettext(
        "%(count)s missed event cannot be sent, because the endpoint may not receive its type at present.",
        "%(count)s missed events cannot be sent, because the endpoint may not receive their types at present.",
        count,
    )
    return text % {"count": counted(count)} if count else ""


def _preview(request: Any, endpoint: Any) -> dict[str, Any]:
    found = recovery.recoverable(endpoint.access)
    return {
        "endpoint": endpoint,
        "missed": counted(found.missed),
        "waiting": counted(found.waiting),
        "barred": _barred(found.barred),
    }


class Recover(OwnedChange):
    name = "recover"
    for_integrators = True
    title = _("Send missed events")
    intro = _("Sends now, oldest first, all that has failed, is held or is waiting for another attempt.")
    form_class = RecoveryForm
    notices = [Panel("webhooks/recoverable.html", _preview, for_integrators=True)]

    @classmethod
    def applies_to(cls, endpoint: Any) -> bool:
        return not endpoint.access.reason

    def refusal(self) -> StrOrPromise:
        reason = self.object.access.reason
        return cannot_send(reason) if reason else super().refusal()

    def shown_facts(self) -> dict[StrOrPromise, object]:
        return {_("URL"): self.object.url}

    def perform(self, form: Any) -> HttpResponse:
        since = form.cleaned_data["since"]
        found = recovery.recover_endpoint(self.object, since=since, actor=self.request.actor)
        if found.missed or found.waiting:
            report_queued(self.request, events=found.missed + found.waiting)
        if found.barred:
            messages.warning(self.request, _barred(found.barred))
        if not any(found):
            messages.info(self.request, _("No event was missed since that time.") if since else _NONE_MISSED)
        return HttpResponseRedirect(self.back_url())


class Dismiss(OwnedChange):
    name = "dismiss"
    for_integrators = True
    title = _("Dismiss missed events")
    intro = _("They are not sent, and no longer count as missed. You can still send single ones from the delivery log.")
    has_button = False
    template_name = "webhooks/dismiss.html"

    @cached_property
    def before(self) -> UUID:
        """When the page was opened. What is queued after that was not shown, and stays missed."""
        return parse_public_id(DELIVERY_PREFIX, self.request.POST.get("before", "")) or new_id()

    @cached_property
    def count(self) -> int:
        return recovery.count_missed(self.object, before=self.before)

    def refusal(self) -> StrOrPromise:
        return super().refusal() or ("" if self.object.missed else _NONE_MISSED)

    def shown_facts(self) -> dict[StrOrPromise, object]:
        return {_("Missed events"): self.count}

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        before = public_id(DELIVERY_PREFIX, self.before)
        return super().get_context_data(before=before, count=counted(self.count), **kwargs)

    def perform(self, form: Any) -> None:
        count = recovery.dismiss_missed(self.object, before=self.before, actor=self.request.actor)
        text = ngettext("%(count)s missed event is dismissed.", "%(count)s missed events are dismissed.", count)
        self.success = text % {"count": counted(count)}
