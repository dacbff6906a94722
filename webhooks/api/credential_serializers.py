"""An endpoint's `auth`, `client_certificate` and `ca_certificate`: what is taken, and the little that is shown."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apikeys.api.fields import InputSerializer, TimestampField
from webhooks.destinations.http import certificates, oauth2
from webhooks.destinations.kinds import OPTIONS
from webhooks.models import Endpoint


def _pem_field(help_text: str, **options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=certificates.MAX_PEM_LENGTH, help_text=help_text, **options)


class _OptionsLast(serializers.Serializer[Any]):
    def get_fields(self) -> dict[str, Any]:
        """Inherited fields would come first, before an endpoint's `id` and `url`."""
        return dict(sorted(super().get_fields().items(), key=lambda item: item[0] in OPTIONS))


class NewAuthSerializer(InputSerializer):
    type = serializers.ChoiceField([oauth2.TYPE])
    token_url = serializers.CharField(help_text="An https URL on a public address.")
    client_id = serializers.CharField(max_length=oauth2.MAX_LENGTH)
    client_secret = serializers.CharField(
        max_length=oauth2.MAX_LENGTH,
        required=False,
        help_text="Never returned. A change that keeps `token_url` and the endpoint's origin may leave it out.",
    )
    scope = serializers.CharField(
        max_length=oauth2.MAX_LENGTH, required=False, allow_blank=True, allow_null=True, help_text="Space-separated."
    )

    def validate_scope(self, scope: str | None) -> str:
        return scope or ""


class NewClientCertificateSerializer(InputSerializer):
    certificate = _pem_field("PEM, with its chain if it has one.")
    private_key = _pem_field("PEM, without a password. Never returned.")


class CredentialsInput(_OptionsLast, InputSerializer):
    # The slow checks are made here, because an Idempotency-Key opens a transaction next.
    auth = NewAuthSerializer(required=False, allow_null=True, help_text="OAuth2 client credentials.")
    client_certificate = NewClientCertificateSerializer(required=False, allow_null=True, help_text="For mutual TLS.")
    ca_certificate = _pem_field(
        "PEM roots that this endpoint alone trusts, beside the public ones.",
        required=False,
        allow_null=True,
        allow_blank=True,
    )

    def validate_auth(self, auth: dict[str, str] | None) -> dict[str, str] | None:
        return None if auth is None else oauth2.check_auth(auth)

    def validate_client_certificate(self, given: dict[str, str] | None) -> dict[str, str] | None:
        return None if given is None else certificates.check_client_certificate(given)


class AuthSerializer(serializers.Serializer[Any]):
    type = serializers.ChoiceField([oauth2.TYPE])
    token_url = serializers.CharField()
    client_id = serializers.CharField()
    scope = serializers.CharField(allow_blank=True)


class CertificateSerializer(serializers.Serializer[Any]):
    subject = serializers.CharField(allow_blank=True)
    issuer = serializers.CharField(allow_blank=True)
    expires_at = TimestampField()


class CredentialsOutput(_OptionsLast):
    auth = AuthSerializer(allow_null=True, help_text="Without the secret.")
    client_certificate = serializers.SerializerMethodField()
    ca_certificate = serializers.SerializerMethodField()

    @extend_schema_field(CertificateSerializer(allow_null=True))
    def get_client_certificate(self, endpoint: Endpoint) -> Any:
        own = endpoint.client_certificate
        return own and CertificateSerializer(certificates.describe(own["certificate"])[0]).data

    @extend_schema_field(CertificateSerializer(many=True, allow_null=True))
    def get_ca_certificate(self, endpoint: Endpoint) -> Any:
        roots = certificates.describe(endpoint.ca_certificate)
        return CertificateSerializer(roots, many=True).data if roots else None
