"""The forms that add and change an endpoint. They have the fields that its kind takes."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django import forms
from django.conf import settings
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apikeys.admin.forms import ScopesField, mode_field
from apikeys.models import Application
from tenants.admin.products import sold_here
from webhooks.admin.credential_forms import CredentialFields
from webhooks.admin.display import pattern_label
from webhooks.admin.option_forms import OptionFields, stored_options
from webhooks.destinations.http import addresses
from webhooks.destinations.http.profiles import profile_choices
from webhooks.destinations.kinds import OPTIONS
from webhooks.events import catalog
from webhooks.models import Endpoint

_CREDENTIALS = {
    "auth": ["auth", "token_url", "client_id", "client_secret", "scope"],
    "client_certificate": ["client_certificate", "certificate_password", "private_key", "remove_client_certificate"],
    "ca_certificate": ["ca_certificate", "remove_ca_certificate"],
}
_MORE = {
    _("Content"): ["filter", "template"],
    _("Order and speed"): ["ordered", "max_per_minute", "batch_size"],
    _("Access token"): _CREDENTIALS["auth"],
    _("Certificates"): _CREDENTIALS["client_certificate"] + _CREDENTIALS["ca_certificate"],
}


@dataclass(frozen=True)
class Group:
    title: StrOrPromise
    fields: list[forms.BoundField]

    @property
    def has_preview(self) -> bool:
        return self.fields[0].name == "filter"


def _event_choices(scopes: Collection[str], chosen: Iterable[str]) -> list[Any]:
    """What was chosen through the API, or under another plan, stays on offer, so that saving does not drop it."""

    def choice(pattern: str) -> tuple[str, str]:
        return pattern, pattern_label(pattern)

    groups: dict[str, list[Any]] = {}
    sold = catalog.webhook_types(sold_here())
    offered = {known.name: known for known in sold if known.catalog.read_scope in scopes}
    for event_type in offered.values():
        groups.setdefault(str(event_type.catalog.title), []).append(choice(event_type.name))
    patterns = dict.fromkeys([catalog.EVERYTHING, *(name for name in chosen if name not in offered)])
    return [*map(choice, patterns), *groups.items()]


class EndpointForm(OptionFields, CredentialFields):
    description = forms.CharField(
        label=_("Description"), max_length=500, required=False, help_text=_("Names the endpoint on these pages.")
    )
    url = forms.CharField(max_length=addresses.MAX_URL_LENGTH, widget=forms.URLInput)
    events = forms.MultipleChoiceField(
        label=_("Which events are sent there?"),
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": _("Tick at least one.")},
    )
    profile = forms.ChoiceField(
        label=_("Profile"),
        choices=profile_choices,
        widget=forms.RadioSelect,
        help_text=_("The form in which events are sent. If in doubt, ask the vendor."),
    )
    language = forms.ChoiceField(
        label=_("Language of the messages"), choices=settings.LANGUAGES, widget=forms.RadioSelect
    )

    def __init__(self, endpoint: Endpoint, offered_scopes: Collection[str], **options: Any) -> None:
        """For a new one, `endpoint` is unsaved and has only its kind."""
        super().__init__(**options)
        events: Any = self.fields["events"]
        events.choices = _event_choices(offered_scopes, endpoint.events)
        self.endpoint, kind = endpoint, endpoint.destination_kind
        self.initial = {"profile": endpoint.profile, "language": endpoint.language or get_language}
        self.describe_stored_credentials()
        for option in OPTIONS - kind.options:
            for name in _CREDENTIALS.get(option, [option]):
                self.fields.pop(name, None)
        address = self.fields["url"]
        address.label, address.help_text = kind.address_label, kind.address_help
        if kind.asks_consent:
            address.widget = forms.EmailInput()

    def values(self) -> dict[str, Any]:
        """For `create_endpoint` and `update_endpoint`. Raises `ValidationError`."""
        parts = {name for names in _CREDENTIALS.values() for name in names}
        return {name: value for name, value in self.cleaned_data.items() if name not in parts} | self.credentials()

    def basics(self) -> list[forms.BoundField]:
        more = {name for names in _MORE.values() for name in names}
        return [field for field in self if field.name not in more]

    def more(self) -> Iterator[Group]:
        for title, names in _MORE.items():
            if fields := [self[name] for name in names if name in self.fields]:
                yield Group(title, fields)

    def uses_more(self) -> bool:
        """Whether “More options” has something to show, and so starts open."""
        fields = (field for group in self.more() for field in group.fields)
        return bool(self.endpoint.credentials) or any(field.value() or field.errors for field in fields)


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


class NewOwnEndpointForm(EndpointForm):
    """For the kinds that no application can have."""

    livemode = mode_field()
    field_order = ["description", "url", "language", "livemode"]


class ChangeEndpointForm(EndpointForm):
    field_order = ["description", "url", "language"]

    def __init__(self, endpoint: Endpoint, offered_scopes: Collection[str], **options: Any) -> None:
        super().__init__(endpoint, offered_scopes, **options)
        stored = {name: getattr(endpoint, name) for name in ("description", "url", "events", "scopes")}
        self.initial = {**self.initial, **stored, **stored_options(endpoint)}
        fields: Any = self.fields
        if endpoint.credentials:
            fields["url"].help_text = _(
                "What was stored for the old server is removed if the host or the port changes: custom headers, the "
                "client secret and certificates."
            )
        elif endpoint.headers:
            fields["url"].help_text = _("Changing the host or the port removes the custom headers.")
        elif endpoint.destination_kind.asks_consent:
            fields["url"].help_text = _("Another address has to confirm anew.")
        if endpoint.application_id:
            fields["scopes"] = ScopesField(
                offered_scopes,
                endpoint.scopes,
                label=_("What may it receive at most?"),
                help_text=_("Beyond that, a valid key of the application must have the same scope."),
            )
            self.order_fields(["description", "url", "events", "scopes"])
