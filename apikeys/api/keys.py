"""`me` and `api_keys`: what any key may learn about itself."""

from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponse
from rest_framework import mixins, serializers
from rest_framework.request import Request

from apikeys.api.fields import ObjectField, TimestampField
from apikeys.api.media import json_response
from apikeys.api.views import ANY_KEY, ApiViewSet
from apikeys.models import ApiKey


class MeMunicipalitySerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField(source="city_id")
    slug = serializers.CharField(source="city_slug")
    name = serializers.CharField(source="city_name")


class MeApplicationSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(source="application_name")
    agreement_ends_at = TimestampField(allow_null=True)


class MeKeySerializer(serializers.Serializer[Any]):
    id = serializers.CharField(source="key_id")
    scopes = serializers.ListField(child=serializers.CharField(), source="granted_scopes")
    effective_scopes = serializers.ListField(
        child=serializers.CharField(), help_text="Without those for personal data, once the agreement has ended."
    )
    expires_at = TimestampField(allow_null=True)


class MeSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(source="key_id")
    object = ObjectField("me")
    municipality = MeMunicipalitySerializer(source="*")
    application = MeApplicationSerializer(source="*")
    key = MeKeySerializer(source="*")
    livemode = serializers.BooleanField()
    entitled = serializers.BooleanField(help_text="Whether the city's plan includes the API.")
    sender_addresses = serializers.SerializerMethodField(
        help_text="The addresses or CIDR ranges that webhooks come from. Empty if the operator names none."
    )

    def get_sender_addresses(self, _caller: object) -> list[str]:
        return list(settings.STADTTOR_SENDER_ADDRESSES)


_ME = MeSerializer()  # One serves all requests, since building its fields takes longer than checking a key.


class MeViewSet(ApiViewSet[ApiKey]):
    scopes = {"list": ANY_KEY}
    serializer_class = MeSerializer
    needs_plan = False
    pagination_class = None

    def list(self, request: Request) -> HttpResponse:
        """Test the connection: which city, application and rights this key has."""
        return json_response(_ME.to_representation(self.caller))


class ApiKeySerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    object = ObjectField("api_key")
    application = serializers.CharField(source="application.name")
    livemode = serializers.BooleanField()
    scopes = serializers.ListField(child=serializers.CharField())
    status = serializers.ChoiceField(ApiKey.Status.values)
    created_at = TimestampField()
    expires_at = TimestampField(allow_null=True)
    last_used_at = TimestampField(source="usage.last_used_at", allow_null=True)
    revoked_at = TimestampField(allow_null=True)


class ApiKeyViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet[ApiKey]):
    """The application's keys in this mode, newest first, so that a vendor can follow its own rotation."""

    scopes = {"list": ANY_KEY, "retrieve": ANY_KEY}
    serializer_class = ApiKeySerializer
    ordering = ("-created_at", "-id")

    def get_queryset(self) -> QuerySet[ApiKey]:
        keys = ApiKey.objects.filter(application=self.caller.application_id, livemode=self.caller.livemode)
        return keys.select_related("application", "usage")
