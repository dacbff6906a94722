"""`me` and `api_keys`: what any key may learn about itself, and revoking and rotating."""

from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponse
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request

from apikeys.api.errors import ApiError
from apikeys.api.fields import InputSerializer, ObjectField, TimestampField
from apikeys.api.media import json_response
from apikeys.api.posts import Post
from apikeys.api.views import ANY_KEY, ApiViewSet
from apikeys.auth.authorization import Needs
from apikeys.keys import WRITE_KEYS, revoke_key
from apikeys.models import ApiKey
from apikeys.rotation import BeyondCaller, rotate_with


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

    def get_sender_addresses(self, _caller: Any) -> list[str]:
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
    allowed_networks = serializers.ListField(child=serializers.CharField(), help_text="Empty if it works anywhere.")
    status = serializers.ChoiceField(ApiKey.Status.values)
    created_at = TimestampField()
    expires_at = TimestampField(allow_null=True)
    last_used_at = TimestampField(source="usage.last_used_at", allow_null=True)
    revoked_at = TimestampField(allow_null=True)


class IssuedApiKeySerializer(ApiKeySerializer):
    key = serializers.CharField(source="revealed_token", required=False, help_text="The whole key, shown this once.")

    def to_representation(self, instance: Any) -> Any:
        shown = super().to_representation(instance)
        if not instance.revealed_token:
            del shown["key"]
        return shown


class KeyRevocationSerializer(InputSerializer):
    reason = serializers.CharField(
        default="", allow_blank=True, max_length=500, help_text="For the city's audit log. No personal data."
    )


class KeyRotationSerializer(InputSerializer):
    expires_at = TimestampField(
        default=None, allow_null=True, help_text="An earlier end for the successor. Default: the old key's end."
    )


class ApiKeyViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet[ApiKey]):
    """The application's keys in this mode, newest first, so that a vendor can follow its own rotation."""

    scopes = {"list": ANY_KEY, "retrieve": ANY_KEY, "revoke": ANY_KEY, "rotate": WRITE_KEYS.name}
    errors = {"revoke": ["INSUFFICIENT_SCOPE"]}
    serializer_class = ApiKeySerializer
    ordering = ("-created_at", "-id")

    def get_queryset(self) -> QuerySet[ApiKey]:
        keys = ApiKey.objects.filter(application=self.caller.application_id, livemode=self.caller.livemode)
        return keys.select_related("application", "usage")

    def needs(self) -> Needs:
        needs = super().needs()
        if self.action == "revoke" and self.kwargs["id"] != self.caller.key_id:
            return needs._replace(any_of=[WRITE_KEYS.name])
        return needs

    @action(["post"], detail=True)
    @Post(takes=KeyRevocationSerializer, gives=ApiKeySerializer, status=200)
    def revoke(self, data: dict[str, Any], id: str) -> ApiKey:
        """Revoke a key for good. Any key may revoke itself; revoking another needs `write:keys`."""
        return revoke_key(self.get_object(), actor=self.caller.actor, **data)

    @action(["post"], detail=True)
    @Post(takes=KeyRotationSerializer, gives=IssuedApiKeySerializer, status=201)
    def rotate(self, data: dict[str, Any], id: str) -> ApiKey:
        """Issue a successor with the same scopes, networks and end. The old key stays valid until it is revoked.

        The calling key's scopes, networks and lifetime must cover that key's. The city gets a mail.
        """
        calling = ApiKey.objects.get(pk=self.caller.key_id)
        try:
            successor, token = rotate_with(calling, self.get_object(), actor=self.caller.actor, **data)
        except BeyondCaller as error:
            raise ApiError("INSUFFICIENT_SCOPE", str(error)) from None
        successor.revealed_token = token
        return successor
