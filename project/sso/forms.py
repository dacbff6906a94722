from typing import Any

import msgspec
from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from project.sso import protocol
from tenants.models import IdentityProvider


class LinesField(forms.CharField):
    """A list of texts, one on each line. A group's name may contain spaces and commas."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, max_length=10_000, widget=forms.Textarea({"rows": 2}), **options)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return list(dict.fromkeys(filter(None, map(str.strip, super().clean(value).splitlines()))))


class ProviderForm(forms.Form):
    """Its `cleaned_data` also has the provider's `metadata`, freshly read."""

    issuer = forms.CharField(
        label=_("Issuer"),
        max_length=500,
        help_text=_(
            "For Entra ID: https://login.microsoftonline.com/TENANT-ID/v2.0. For Keycloak: https://HOST/realms/REALM."
        ),
    )
    client_id = forms.CharField(label=_("Client ID"), max_length=255)
    client_secret = forms.CharField(
        label=_("Client secret"), max_length=1000, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )
    administrator_groups = LinesField(
        label=_("Groups of administrators"),
        help_text=_("One on each line, exactly as the provider sends them. Their members need no invitation."),
    )
    viewer_groups = LinesField(
        label=_("Groups of viewers"), help_text=_("Without any group, only invited people and members get in.")
    )
    groups_claim = forms.CharField(
        label=_("Claim with the groups"),
        max_length=100,
        initial=IdentityProvider._meta.get_field("groups_claim").default,
        help_text=_("For Entra ID's app roles, enter “roles”."),
    )
    scopes = forms.CharField(
        label=_("OpenID scopes"),
        max_length=500,
        initial=IdentityProvider._meta.get_field("scopes").default,
        help_text=_("Some providers send groups only if “groups” is added here."),
    )

    def clean_scopes(self) -> str:
        return " ".join(dict.fromkeys(["openid", *self.cleaned_data["scopes"].replace(",", " ").split()]))

    def clean(self) -> None:
        if self.errors:
            return
        try:
            found = protocol.discover(self.cleaned_data["issuer"])
        except ValidationError as error:
            raise ValidationError({"issuer": error.messages}) from None
        self.cleaned_data |= {"issuer": found.issuer, "metadata": msgspec.to_builtins(found)}


class ChangeProviderForm(ProviderForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        issuer, secret = self.fields["issuer"], self.fields["client_secret"]
        issuer.disabled, issuer.help_text = (
            True,
            _("To move to another issuer, remove single sign-on and set it up again."),
        )
        secret.required, secret.help_text = False, _("Leave empty to keep the present one.")
