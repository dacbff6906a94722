"""How deliveries appear in the API."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from apikeys.api.fields import ObjectField, PublicIdField, TimestampField
from webhooks.destinations.interface import Failure
from webhooks.models import DELIVERY_PREFIX, ENDPOINT_PREFIX, EVENT_PREFIX, Delivery


def deliveries_with_type() -> QuerySet[Delivery]:
    return Delivery.objects.select_related("event").defer("event__data", "event__personal")


class AttemptSerializer(serializers.Serializer[Any]):
    started_at = serializers.DateTimeField()
    duration_ms = serializers.IntegerField()
    response_status = serializers.IntegerField(allow_null=True)
    response_excerpt = serializers.CharField(allow_null=True, allow_blank=True)
    error = serializers.ChoiceField(Failure.values, allow_null=True, help_text="Why there was no answer.")
    batch_id = serializers.CharField(allow_null=True, help_text="The request's `webhook-id`, if it was a batch.")
    batch_size = serializers.IntegerField(allow_null=True, help_text="How many events that batch held.")


class DeliverySerializer(serializers.Serializer[Any]):
    id = PublicIdField(DELIVERY_PREFIX)
    object = ObjectField("delivery")
    endpoint_id = PublicIdField(ENDPOINT_PREFIX)
    event_id = PublicIdField(EVENT_PREFIX)
    event_type = serializers.CharField(source="event.type")
    status = serializers.ChoiceField(Delivery.Status.values)
    created_at = TimestampField()
    next_attempt_at = TimestampField(allow_null=True)
    attempts = AttemptSerializer(many=True)


class DeliveryQuery(serializers.Serializer[Any]):
    status = serializers.ChoiceField(Delivery.Status.values, required=False)
    event = serializers.CharField(required=False, help_text="An event's id, or a type.")
