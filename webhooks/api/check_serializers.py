"""How the receiver check appears in the API."""

from typing import Any

from rest_framework import serializers

from apikeys.api.errors import ApiError
from apikeys.api.fields import ObjectField, PublicIdField
from webhooks.api.deliveries import AttemptSerializer
from webhooks.endpoints.receiver_check import Verdict, latest_report
from webhooks.models import ENDPOINT_PREFIX, Delivery, Endpoint


class FindingSerializer(serializers.Serializer[Any]):
    probe = serializers.ChoiceField(Delivery.Probe.values, source="delivery.probe")
    status = serializers.ChoiceField(Verdict.values, source="verdict")
    should_accept = serializers.BooleanField()
    accepted = serializers.BooleanField(allow_null=True, help_text="Null while there is no answer.")
    attempt = AttemptSerializer(allow_null=True)


class CheckSerializer(serializers.Serializer[Any]):
    """The latest receiver check of an endpoint."""

    id = PublicIdField(ENDPOINT_PREFIX, source="endpoint.id")
    object = ObjectField("receiver_check")
    status = serializers.ChoiceField(Verdict.values, source="verdict")
    probes = FindingSerializer(many=True, source="findings")

    def to_representation(self, instance: Endpoint) -> Any:
        if (report := latest_report(instance)) is None:
            raise ApiError("NOT_FOUND", "This endpoint has not been checked. POST here to start a check.")
        return super().to_representation(report)
