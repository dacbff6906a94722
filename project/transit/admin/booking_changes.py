"""The pages that change one booking."""

from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from project.transit.admin.ride_pages import PassengerForm
from project.transit.bookings import messages, sms, telling
from project.transit.bookings.booking import cancel, correct
from project.transit.models import Booking
from tenants.admin.access import AdminRequest
from tenants.admin.dashboard import Panel
from tenants.admin.pages import ChangePage
from tenants.errors import Conflict
from tenants.models import current_city

_NEWS = Panel("transit/booking_news.html", lambda _request, booking: {"booking": booking})


class Cancel(ChangePage):
    name = "cancel"
    title = _("Cancel booking")
    intro = _("The seats become free again. If an SMS gateway is set up, the passenger gets an SMS.")
    success = _("The booking is cancelled.")
    tone = "danger"
    notices = [_NEWS]

    @classmethod
    def is_available(cls, request: AdminRequest, booking: Booking) -> bool:
        return booking.can_be_cancelled

    def perform(self, form: forms.Form) -> None:
        cancel(self.object, actor=self.request.actor)


class Telling(ChangePage):
    """What the page shows becomes the promise, so it must still be true."""

    def shown_facts(self) -> dict[StrOrPromise, object]:
        return {_("Ride"): (self.object.flag, self.object.departure_at.timestamp())}


def _sms_text(_request: HttpRequest, booking: Booking) -> dict[str, Any]:
    return {"text": messages.changed(booking, messages.Sender.of(current_city()), timezone.now())}


class SendNews(Telling):
    name = "sms"
    title = _("Send an SMS about the change")
    submit = _("Send")
    success = _("The SMS is waiting to be sent.")
    tone = "primary"
    notices = [Panel("transit/sms_text.html", _sms_text)]

    @classmethod
    def is_available(cls, request: AdminRequest, booking: Booking) -> bool:
        return booking.needs_attention and booking.can_be_corrected and sms.has_gateway()

    def perform(self, form: forms.Form) -> None:
        if not telling.send_news(Booking.objects.filter(pk=self.object.pk), actor=self.request.actor).told:
            raise Conflict(_("That is not possible in the present state."))


class MarkHandled(Telling):
    name = "handled"
    title = _("Mark as dealt with")
    intro = _("Confirm this once the passenger has been told. The booking stays, and leaves the overview.")
    notices = [_NEWS]

    @classmethod
    def is_available(cls, request: AdminRequest, booking: Booking) -> bool:
        return booking.needs_attention

    def perform(self, form: forms.Form) -> None:
        telling.mark_handled(self.object, actor=self.request.actor)


class Correct(ChangePage):
    name = "correct"
    title = _("Correct booking")
    intro = _("A new number gets the confirmation by SMS. For another ride, cancel this booking and book again.")
    submit = _("Save")
    form_class = PassengerForm

    @classmethod
    def is_available(cls, request: AdminRequest, booking: Booking) -> bool:
        return booking.can_be_corrected

    def get_initial(self) -> dict[str, Any]:
        counts = {"passengers": self.object.passengers, "wheelchairs": self.object.wheelchairs}
        return {"phone": self.object.dialable_phone, "name": self.object.name, **counts}

    def perform(self, form: PassengerForm) -> None:
        correct(self.object, **form.cleaned_data, actor=self.request.actor)
