"""`cities/{slug}/api_keys`."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apikeys.api.fields import InputSerializer, TimestampField
from apikeys.api.keys import ApiKeySerializer, IssuedApiKeySerializer, KeyRevocationSerializer
from apikeys.api.posts import Post
from apikeys.keys import IssuedKey, issue_key, revoke_key, rotate_key
from apikeys.models import ApiKey
from apikeys.operator.views import InCityViewSet
from project.operator_api.applications import ApplicationField


class SuccessorSerializer(InputSerializer):
    expires_at = TimestampField(required=False, allow_null=True, help_text="The new key's end. Default: none.")
    allowed_networks = serializers.ListField(
        child=serializers.CharField(max_length=100),
        required=False,
        help_text="CIDR ranges from which it works; empty for anywhere. By default a successor keeps them.",
    )

    most_items = {"scopes": 200, "allowed_networks": 200}


class NewKeySerializer(SuccessorSerializer):
    application = ApplicationField()
    scopes = serializers.ListField(child=serializers.CharField(max_length=200))
    livemode = serializers.BooleanField(default=True)


class KeyQuery(serializers.Serializer[Any]):
    application = ApplicationField(required=False, help_text="Only this application's keys.")


class CityKeySerializer(ApiKeySerializer):
    application = serializers.UUIDField(source="application_id")  # type: ignore[assignment]
    application_name = serializers.CharField(source="application.name")


class CityKeyWithSecretSerializer(CityKeySerializer, IssuedApiKeySerializer):
    pass


class CityKeyViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, InCityViewSet[ApiKey]):
    """The keys of the city's applications, in both modes, newest first."""

    serializer_class = CityKeySerializer
    ordering = ("-created_at", "-id")

    def get_queryset(self) -> QuerySet[ApiKey]:
        return ApiKey.objects.select_related("application", "usage")

    def filter_queryset(self, queryset: Any) -> Any:
        return queryset.filter(**self.validated_query(KeyQuery))

    @extend_schema(parameters=[KeyQuery])
    def list(self, request: Request) -> Response:
        return super().list(request)

    @Post(takes=NewKeySerializer, gives=CityKeyWithSecretSerializer, status=201)
    def create(self, data: dict[str, Any]) -> ApiKey:
        """Issue a key. You may also grant the scopes that publish live events."""
        return _revealed(issue_key(actor=self.caller.actor, **data))

    @action(["POST"], detail=True)
    @Post(takes=SuccessorSerializer, gives=CityKeyWithSecretSerializer, status=201)
    def rotate(self, data: dict[str, Any], id: str) -> ApiKey:
        """Issue a successor with the same rights. The old key works until it is revoked or expires."""
        return _revealed(rotate_key(self.get_object(), actor=self.caller.actor, **data))

    @action(["POST"], detail=True)
    @Post(takes=KeyRevocationSerializer, gives=CityKeySerializer, status=200)
    def revoke(self, data: dict[str, Any], id: str) -> ApiKey:
        """Revoke a key for good. Revoking it again changes nothing."""
        return revoke_key(self.get_object(), actor=self.caller.actor, **data)


def _revealed(issued: IssuedKey) -> ApiKey:
    issued.key.revealed_token = issued.token
    return issued.key
