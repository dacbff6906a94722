"""The fields for OAuth2, the client certificate and an endpoint's own roots. Nothing secret is ever filled in."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from tenants.admin.display import day_of
from webhooks.admin import certificate_files
from webhooks.destinations.http import addresses, certificates, oauth2
from webhooks.endpoints.checking import Checks, check_each
from webhooks.models import Endpoint

SECRET_ENTRIES = ("client_secret", "certificate_password")
"""Like files, these are not shown again when the form comes back."""

_KEEP = object()
_OAUTH_TEXTS = ("token_url", "client_id", "scope")
_NO_SUGGESTIONS = {"autocomplete": "off", "spellcheck": "false"}


def _secret_input() -> forms.PasswordInput:
    return forms.PasswordInput({"autocomplete": "new-password"})  # or a browser fills in the clerk's own password


class _SmallFile(forms.FileField):
    """Gives the file's bytes."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)

    def clean(self, data: Any, initial: Any = None) -> bytes:
        file = super().clean(data)
        content: bytes = file.read(certificates.MAX_PEM_LENGTH + 1) if file else b""
        if len(content) > certificates.MAX_PEM_LENGTH:
            limit = {"n": certificates.MAX_PEM_LENGTH // 1000}
            raise forms.ValidationError(_("The file may be at most %(n)d kB large.") % limit)
        return content


class CredentialFields(forms.Form):
    # `auth`, `client_certificate` and `ca_certificate` are named like the options, so they show those options' errors.
    auth = forms.BooleanField(
        label=_("Sign in with OAuth2"),
        required=False,
        help_text=_("For a receiver that wants an access token (client credentials). Its vendor gives you the values."),
    )
    token_url = forms.CharField(
        label=_("Token URL"), required=False, max_length=addresses.MAX_URL_LENGTH, widget=forms.URLInput
    )
    client_id = forms.CharField(label=_("Client ID"), required=False, widget=forms.TextInput(_NO_SUGGESTIONS))
    client_secret = forms.CharField(
        label=_("Client secret"),
        required=False,
        widget=_secret_input(),
        help_text=_("It is stored encrypted and never shown again."),
    )
    scope = forms.CharField(label=_("Scope of the token"), required=False, widget=forms.TextInput(_NO_SUGGESTIONS))

    client_certificate = _SmallFile(
        label=_("Client certificate"),
        help_text=_("For a receiver that wants one (mutual TLS): a PKCS#12 file (.p12 or .pfx), or a PEM file."),
    )
    certificate_password = forms.CharField(
        label=_("Password of the file or the key"), required=False, strip=False, widget=_secret_input()
    )
    private_key = _SmallFile(label=_("Private key"), help_text=_("Only if it comes as a file of its own."))
    remove_client_certificate = forms.BooleanField(label=_("Remove the client certificate"), required=False)

    ca_certificate = _SmallFile(
        label=_("Root certificate of the receiver"),
        help_text=_(
            "Only if its certificate comes from an authority of its own. It is trusted for this endpoint alone."
        ),
    )
    remove_ca_certificate = forms.BooleanField(label=_("Remove the root certificate"), required=False)

    endpoint: Endpoint

    def describe_stored_credentials(self) -> None:
        if auth := self.endpoint.auth:
            self.initial = {**self.initial, "auth": True, **{name: auth[name] for name in _OAUTH_TEXTS}}
            self.fields["auth"].help_text = _("Untick this to remove the stored values.")
            self.fields["client_secret"].help_text = _("One is stored. Leave this empty to keep it.")
        own = client_certificate_of(self.endpoint)
        self._describe("client_certificate", [own] if own else [])
        self._describe("ca_certificate", certificates.describe(self.endpoint.ca_certificate))

    def _describe(self, name: str, stored: list[certificates.Description]) -> None:
        if stored:
            text = _("Stored: %(certificates)s. Choose a file only to replace that.")
            self.fields[name].help_text = text % {"certificates": "; ".join(map(certificate_in_words, stored))}
        else:
            del self.fields[f"remove_{name}"]

    def credentials(self) -> dict[str, Any]:
        """Only what is to change. Raises `ValidationError`."""
        readers: Checks = {
            "auth": self._auth,
            "client_certificate": self._client_certificate,
            "ca_certificate": self._roots,
        }
        values = check_each(self.cleaned_data, readers)
        return {name: value for name, value in values.items() if value is not _KEEP}

    def _auth(self, is_ticked: bool) -> object:
        given = self.cleaned_data
        is_as_shown = not {*_OAUTH_TEXTS, "client_secret"} & {*self.changed_data}
        if not is_ticked:
            if not is_as_shown and any(given[name] for name in (*_OAUTH_TEXTS, "client_secret")):
                raise forms.ValidationError(_("Tick this to use the values below, or empty them."))
            return None if self.endpoint.auth else _KEEP
        if self.endpoint.auth and is_as_shown and "url" not in self.changed_data:
            return _KEEP
        return {"type": oauth2.TYPE, **{name: given[name] for name in (*_OAUTH_TEXTS, "client_secret")}}

    def _client_certificate(self, file: bytes) -> object:
        key = self.cleaned_data["private_key"]
        if self._removes("client_certificate", instead_of=file or key):
            return None
        if not file:
            if key or self.cleaned_data["certificate_password"]:
                raise forms.ValidationError(_("Choose the certificate's file too."))
            return _KEEP
        return certificate_files.read_client_certificate(file, key, self.cleaned_data["certificate_password"])

    def _roots(self, file: bytes) -> object:
        if self._removes("ca_certificate", instead_of=file):
            return ""
        return certificate_files.read_roots(file) if file else _KEEP

    def _removes(self, name: str, instead_of: bytes) -> bool:
        if (removes := bool(self.cleaned_data.get(f"remove_{name}"))) and instead_of:
            raise forms.ValidationError(_("Either choose a new file or tick that it is to be removed, not both."))
        return removes


def client_certificate_of(endpoint: Endpoint) -> certificates.Description | None:
    stored = endpoint.client_certificate
    return certificates.describe(stored["certificate"])[0] if stored else None


def certificate_in_words(certificate: certificates.Description) -> str:
    return _("%(subject)s, valid until %(day)s") % {
        "subject": certificate.subject,
        "day": day_of(certificate.expires_at),
    }
