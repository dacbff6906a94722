"""The forms for endpoints."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from apikeys.admin.forms import ScopesField, mode_field
from apikeys.models import Application
from tenants.admin.display import exact_time
from tenants.admin.products import sold_here
from tenants.admin.widgets import DateTimeInput
from webhooks.admin.display import pattern_label
from webhooks.destinations.http import addresses, custom_headers
from webhooks.destinations.http.profiles import profile_choices
from webhooks.endpoints.editing import DEFAULT_OVERLAP, MAX_OVERLAP
from webhooks.events import catalog
from webhooks.models import Endpoint


def _event_choices(chosen: Iterable[str] = ()) -> list[Any]:
    """What was chosen through the API, or under another plan, stays on offer, so that saving does not drop it."""

    def choice(pattern: str) -> tuple[str, str]:
        return pattern, pattern_label(pattern)

    groups: dict[str, list[Any]] = {}
    offered = {known.name: known for known in catalog.webhook_types(sold_here())}
    for event_type in offered.values():
        groups.setdefault(str(event_type.catalog.title), []).append(choice(event_type.name))
    patterns = dict.fromkeys([catalog.EVERYTHING, *(name for name in chosen if name not in offered)])
    return [*map(choice, patterns), *groups.items()]


class EndpointForm(forms.Form):
    description = forms.CharField(
        label=_("Description"), max_length=500, required=False, help_text=_("Names the endpoint on these pages.")
    )
    url = forms.CharField(
        label=_("URL"),
        max_length=addresses.MAX_URL_LENGTH,
        widget=forms.URLInput,
        help_text=_("The vendor gives you this address. It starts with https://."),
    )
    events = forms.MultipleChoiceField(
        label=_("Which events are sent there?"),
        choices=_event_choices,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": _("Tick at least one.")},
    )
    profile = forms.ChoiceField(
        label=_("Profile"),
        choices=profile_choices,
        initial=Endpoint._meta.get_field("profile").get_default,
        widget=forms.RadioSelect,
        help_text=_("The form in which events are sent. If in doubt, ask the vendor."),
    )


class NewEndpointForm(EndpointForm):
    application = forms.ModelChoiceField(
        Application.objects.none(),
        label=_("Application"),
        required=False,
        empty_label=_("None: the city's own endpoint"),
        help_text=_("An application's endpoint receives only what its keys may read, and stops when they do."),
    )
    livemode = mode_field()
    field_order = ["description", "url", "application", "livemode"]


class ChangeEndpointForm(EndpointForm):
    def __init__(self, endpoint: Endpoint, **options: Any) -> None:
        names = ["description", "url", "events", "profile", "scopes"]
        super().__init__(**options)
        self.initial = {name: getattr(endpoint, name) for name in names}
        fields: Any = self.fields
        fields["events"].choices = _event_choices(endpoint.events)
        if endpoint.headers:
            fields["url"].help_text = _("Changing the host or the port removes the custom headers.")
        if endpoint.application_id:
            fields["scopes"] = ScopesField(
                catalog.reading_scopes(),
                endpoint.scopes,
                label=_("What may it receive at most?"),
                help_text=_("Beyond that, a valid key of the application must have the same scope."),
            )
            self.order_fields(["description", "url", "events", "scopes"])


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
