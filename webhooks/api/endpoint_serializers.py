"""What the endpoint routes take and give."""

from typing import Any
from uuid import UUID

from django.utils.functional import cached_property
from rest_framework import serializers

from apikeys.api.fields import InputSerializer, ObjectField, PublicIdField, TimestampField
from tenants.errors import Conflict
from webhooks.api.credential_serializers import CredentialsInput, CredentialsOutput
from webhooks.api.option_serializers import OptionsInput, OptionsOutput
from webhooks.deliveries.ordering import blocking_deliveries
from webhooks.destinations.http.addresses import check_url
from webhooks.destinations.http.custom_headers import MAX_HEADERS
from webhooks.destinations.http.profiles import PROFILES
from webhooks.endpoints.editing import DEFAULT_OVERLAP, MAX_OVERLAP, MAX_PATTERNS
from webhooks.endpoints.who_receives_what import Access, Status, Withdrawal, access_of
from webhooks.models import DELIVERY_PREFIX, ENDPOINT_PREFIX, Delivery, Endpoint


class _EndpointInput(OptionsInput, CredentialsInput):
    url = serializers.CharField(help_text="An https URL on a public address.")
    events = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text='Types, or patterns such as `session.*`. Default `["*"]`.',
    )
    profile = serializers.ChoiceField(list(PROFILES), required=False)
    description = serializers.CharField(required=False, allow_blank=True, max_length=500)
    headers = serializers.DictField(
        child=serializers.CharField(allow_blank=True), required=False, help_text="Sent with every request."
    )

    most_items = {"events": MAX_PATTERNS, "headers": MAX_HEADERS, "scopes": MAX_PATTERNS}


class NewEndpointSerializer(_EndpointInput):
    def validate_url(self, url: str) -> str:
        """Here, because an Idempotency-Key opens a transaction next, which must not wait for a name server."""
        return check_url(url)


class EndpointChangeSerializer(_EndpointInput):
    status = serializers.ChoiceField([Status.ENABLED.value, Status.DISABLED.value], required=False)
    scopes = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="The most that it may receive. The calling key must have them.",
    )


class RotationSerializer(InputSerializer):
    overlap_seconds = serializers.IntegerField(
        min_value=0,
        max_value=int(MAX_OVERLAP.total_seconds()),
        default=int(DEFAULT_OVERLAP.total_seconds()),
        help_text="How long the old secret keeps signing. Use 0 after a leak.",
    )


class RecoverySerializer(InputSerializer):
    since = TimestampField(default=None, allow_null=True, help_text="Default: everything that is still kept.")


class TestSerializer(InputSerializer):
    type = serializers.CharField(
        required=False, allow_null=True, help_text="Send this type's example. Only for an endpoint in test mode."
    )


class EndpointSerializer(OptionsOutput, CredentialsOutput):
    id = PublicIdField(ENDPOINT_PREFIX)
    object = ObjectField("webhook_endpoint")
    url = serializers.CharField()
    description = serializers.CharField(allow_blank=True)
    events = serializers.ListField(child=serializers.CharField())
    scopes = serializers.ListField(child=serializers.CharField(), help_text="The most that it may receive.")
    profile = serializers.ChoiceField(list(PROFILES))
    livemode = serializers.BooleanField()
    status = serializers.ChoiceField(Status.values, source="access.status")
    status_reason = serializers.ChoiceField(
        Endpoint.DisabledBy.values + Withdrawal.values, source="access.reason", allow_null=True
    )
    headers = serializers.ListField(child=serializers.CharField(), help_text="Their names. Values are never returned.")
    failing_since = TimestampField(source="state.failing_since", allow_null=True)
    blocking_delivery_id = PublicIdField(
        DELIVERY_PREFIX,
        allow_null=True,
        help_text="If `ordered`: the failed or held delivery that the later ones wait for, whatever `status` says.",
    )
    previous_secret_expires_at = TimestampField(source="overlap_ends_at", allow_null=True)
    created_at = TimestampField()

    @cached_property
    def _standings(self) -> tuple[dict[UUID, Access], dict[UUID, Delivery | None]]:
        """Read for the whole page at once."""
        page: Any = self.parent.instance if self.parent else [self.instance]
        return access_of(endpoint.id for endpoint in page), blocking_deliveries(page)

    def to_representation(self, instance: Any) -> Any:
        accesses, blockers = self._standings
        if instance.id not in accesses:
            raise Conflict("An endpoint was deleted during this request. Try again.")
        blocker = blockers.get(instance.id)
        instance.access, instance.blocking_delivery_id = accesses[instance.id], blocker and blocker.id
        return super().to_representation(instance)


class EndpointWithSecretSerializer(EndpointSerializer):
    secret = serializers.CharField(source="revealed_secret", required=False, help_text="Shown this once.")
    notice = serializers.CharField(required=False, help_text="During an overlap: the steps that end it.")

    def to_representation(self, instance: Any) -> Any:
        shown = super().to_representation(instance)
        if not instance.revealed_secret:
            del shown["secret"]
        if ends := shown["previous_secret_expires_at"]:
            shown["notice"] = (
                f"The old secret keeps signing until {ends}. Make the receiver accept both secrets, "
                "call expire_previous_secret, then drop the old one."
            )
        return shown
