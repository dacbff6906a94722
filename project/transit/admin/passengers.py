"""A passenger's request to see or erase their data, and how long the city keeps it."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from project.transit.bookings import privacy
from project.transit.models import Booking, PrivacySettings
from tenants.admin.access import AdminRequest
from tenants.admin.cities import SettingsAdmin
from tenants.admin.dashboard import Panel
from tenants.admin.pages import ChangePage, Page
from tenants.spreadsheets import csv_response

_EXPORTED = [
    "name",
    "phone",
    "line_name",
    "from_name",
    "to_name",
    "departure_at",
    "passengers",
    "wheelchairs",
    "created_at",
]


class LookUpForm(forms.Form):
    phone = forms.CharField(label=_("Phone"), max_length=50, widget=forms.TelInput({"autocomplete": "off"}))


class LookUp(ChangePage):
    """A POST, so that the number gets into no address, history or log."""

    name = "lookup"
    title = _("Look up or erase a passenger’s data")
    button = _("Passenger data")
    intro = _(
        "See what is stored under a phone number and which applications were given it. You can then export or erase it."
    )
    submit = _("Search")
    per_object = False
    form_class = LookUpForm

    def perform(self, form: LookUpForm) -> HttpResponse:
        if not (booking := privacy.find_passenger(form.cleaned_data["phone"])):
            raise ValidationError({"phone": _("Nothing is stored under this number.")})
        return HttpResponseRedirect(self.admin.url(Record.name, booking))


class PassengerPage(Page):
    """Reached through any one of the passenger's bookings."""

    administrators_only = True
    has_button = False

    @classmethod
    def is_available(cls, request: AdminRequest, booking: Booking) -> bool:
        return bool(booking.phone_digest)


class Record(PassengerPage):
    name = "passenger"
    title = _("Passenger data")
    has_button = True
    template_name = "transit/passenger.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        record = privacy.passenger_record(self.object)
        buttons = [
            {"url": self.admin.url(p.name, self.object), "label": p.title, "tone": p.tone} for p in (Export, Erase)
        ]
        names = sorted({booking.name for booking, _disclosures in record} - {""})
        return super().get_context_data(record=record, names=names, buttons=buttons, **kwargs)


class Export(PassengerPage, ChangePage):
    name = "export"
    title = _("Export as a spreadsheet")
    intro = _("The file holds personal data. Hand it only to the passenger, once you are sure who is asking.")

    def perform(self, form: forms.Form) -> HttpResponse:
        privacy.EXPORTED.record(self.request.actor, self.object)
        rows = []
        for booking, disclosures in privacy.passenger_record(self.object):
            facts = [
                booking.public_id,
                *(getattr(booking, name) for name in _EXPORTED),
                booking.get_status_display(),
                booking.application,
            ]
            given = [[row.application, row.get_channel_display(), row.first_at, row.last_at] for row in disclosures]
            rows += [facts + recipient for recipient in given or [[None] * 4]]
        labels = [Booking._meta.get_field(name).verbose_name for name in [*_EXPORTED, "status", "application"]]  # type: ignore[union-attr]
        header = [_("Booking"), *map(capfirst, labels), _("Number given to"), _("Via"), _("First"), _("Last")]
        return csv_response(str(_("passenger-data.csv")), header, rows)


class Erase(PassengerPage, ChangePage):
    name = "erase"
    title = _("Erase name and number")
    success = _("The name and the number are erased.")
    tone = "danger"
    template_name = "transit/erase.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        coming = [booking for booking in privacy.same_passenger(self.object) if booking.can_be_cancelled]
        return super().get_context_data(coming=len(coming), **kwargs)

    def perform(self, form: forms.Form) -> None:
        privacy.erase_passenger(self.object, actor=self.request.actor)


class RetentionForm(forms.ModelForm[PrivacySettings]):
    class Meta:
        model = PrivacySettings
        fields = ["retention_days"]


class ChangeRetention(ChangePage):
    name = "retention"
    title = _("How long passenger data is kept")
    intro = _("A shorter time also applies to past rides. What has been erased cannot be brought back.")
    submit = _("Save")
    has_button = False
    per_object = False
    form_class = RetentionForm

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"instance": privacy.privacy_settings()}

    def perform(self, form: RetentionForm) -> None:
        privacy.set_retention(form.cleaned_data["retention_days"], actor=self.request.actor)


SettingsAdmin.panels.append(
    Panel("transit/retention.html", lambda _request, _city: {"days": privacy.privacy_settings().retention_days})
)
