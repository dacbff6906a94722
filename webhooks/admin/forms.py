"""The small forms on an endpoint's pages."""

from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from tenants.admin.display import exact_time
from tenants.admin.widgets import DateTimeInput
from webhooks.destinations.http import custom_headers
from webhooks.endpoints.editing import DEFAULT_OVERLAP, MAX_OVERLAP
from webhooks.events import catalog
from webhooks.models import Endpoint


class HeadersForm(forms.Form):
    name = forms.CharField(
        label=_("Name of the header"),
        max_length=custom_headers.MAX_NAME_LENGTH,
        required=False,
        help_text=_("Such as Authorization. A header of the same name is replaced."),
    )
    value = forms.CharField(
        label=_("Value"),
        required=False,
        widget=forms.TextInput({"autocomplete": "off"}),
        help_text=_("It is stored encrypted and never shown again."),
    )

    def __init__(self, endpoint: Endpoint, **options: Any) -> None:
        super().__init__(**options)
        self.present = endpoint.headers
        if self.present:
            self.fields["remove"] = forms.MultipleChoiceField(
                label=_("Remove these headers"),
                choices=[(name, name) for name in self.present],
                required=False,
                widget=forms.CheckboxSelectMultiple,
            )

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["name"]) != bool(self.cleaned_data["value"]):
            raise forms.ValidationError(_("A header needs both a name and a value."))

    def headers(self) -> dict[str, str]:
        name, value = self.cleaned_data["name"], self.cleaned_data["value"]
        dropped = {one.lower() for one in [name, *self.cleaned_data.get("remove", ())]}
        kept = {one: text for one, text in self.present.items() if one.lower() not in dropped}
        return kept | ({name: value} if name else {})


_NO_OVERLAP = (0, _("Not at all, because it has leaked. Deliveries fail until the receiver has the new one."))


class RotationForm(forms.Form):
    overlap = forms.TypedChoiceField(
        label=_("How long does the old secret stay valid?"),
        choices=[
            (DEFAULT_OVERLAP.days, _("One day")),
            (7, _("One week")),
            (MAX_OVERLAP.days, _("30 days")),
            _NO_OVERLAP,
        ],
        coerce=lambda days: timedelta(days=int(days)),
        initial=DEFAULT_OVERLAP.days,
        widget=forms.RadioSelect,
    )

    def __init__(self, endpoint: Endpoint, **options: Any) -> None:
        super().__init__(**options)
        if ends := endpoint.overlap_ends_at:  # which a further rotation keeps, whatever period it is given
            field: Any = self.fields["overlap"]
            until = _("Until %(time)s, as planned") % {"time": exact_time(ends)}
            field.choices = [(DEFAULT_OVERLAP.days, until), _NO_OVERLAP]


class TestForm(forms.Form):
    def __init__(self, endpoint: Any, **options: Any) -> None:
        super().__init__(**options)
        if examples := examples_for(endpoint):
            choices = [("", _("A plain test")), *((known.name, known.description) for known in examples)]
            self.fields["type"] = forms.ChoiceField(label=_("Test with"), choices=choices, required=False)


def examples_for(endpoint: Any) -> list[catalog.EventType]:
    """The types whose example it may be sent. A live receiver would take one for a real event."""
    access = endpoint.access
    subscribed = [known for known in catalog.webhook_types() if access.subscribes_to(known.name)]
    return [] if endpoint.livemode else [known for known in subscribed if known.catalog.read_scope in access.granted]


class RecoveryForm(forms.Form):
    since = forms.DateTimeField(
        label=_("Only events since"),
        required=False,
        widget=DateTimeInput(),
        help_text=_("Without a time, all that is still kept is sent."),
    )

    def clean_since(self) -> datetime | None:
        since: datetime | None = self.cleaned_data["since"]
        if since and since.year < 2000:
            raise forms.ValidationError(_("Choose a time in the recent past, or leave this empty."))
        return since
