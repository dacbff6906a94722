"""The two things that can be done to one delivery."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apikeys.admin.ownership import is_locked
from tenants.admin.access import AdminRequest
from tenants.admin.display import admin_url
from tenants.admin.pages import ChangePage
from webhooks.admin import holdups
from webhooks.deliveries.log import deliveries_of_event
from webhooks.deliveries.ordering import blocked_by, blocking_delivery, skip_delivery
from webhooks.deliveries.resending import send_again
from webhooks.models import Delivery, Endpoint


def copies_of(delivery: Delivery) -> list[UUID]:
    related = deliveries_of_event(delivery.event_id)
    return sorted(one for one, to in related if to == delivery.endpoint_id and one != delivery.id)


def _may_be_changed(request: AdminRequest, delivery: Delivery) -> bool:
    return not (delivery.probe or delivery.endpoint.deleted_at or is_locked(request, delivery.endpoint))


class Resend(ChangePage):
    name = "resend"
    for_integrators = True
    title = _("Send again now")
    intro = _("The event keeps its id, so a receiver that already has it can tell.")
    tone = "primary"

    @classmethod
    def is_available(cls, request: AdminRequest, delivery: Delivery) -> bool:
        return _may_be_changed(request, delivery) and not blocked_by(delivery)

    def shown_facts(self) -> dict[StrOrPromise, object]:
        """So that an event which has arrived or was sent again meanwhile does not go out once more unasked."""
        return {_("status"): [self.object.status == Delivery.Status.SUCCEEDED, copies_of(self.object)]}

    def perform(self, form: Any) -> HttpResponse:
        sending = send_again(self.object, actor=self.request.actor)
        holdups.report_queued(self.request, events=1)
        return HttpResponseRedirect(admin_url(sending))


class Skip(ChangePage):
    name = "skip"
    for_integrators = True
    title = _("Skip this event")
    intro = _(
        "The receiver will not get it, and the later events no longer wait for it. Agree on that with the vendor."
    )
    tone = "danger"
    success: StrOrPromise = _("The event is skipped.")

    @classmethod
    def is_available(cls, request: AdminRequest, delivery: Delivery) -> bool:
        return _may_be_changed(request, delivery) and blocking_delivery(delivery.endpoint) == delivery

    def perform(self, form: Any) -> Endpoint:
        endpoint: Endpoint = skip_delivery(self.object, actor=self.request.actor).endpoint
        return endpoint
