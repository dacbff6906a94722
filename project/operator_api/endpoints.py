"""`cities/{slug}/webhook_endpoints`: the integrator's routes, for all of a city's endpoints."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from apikeys.api.posts import Post
from apikeys.keys import scopes_of_keys
from apikeys.operator.views import InCityViewSet
from project.operator_api.applications import ApplicationField
from webhooks.api.endpoint_serializers import EndpointSerializer, EndpointWithSecretSerializer, NewEndpointSerializer
from webhooks.api.endpoints import EndpointViewSet
from webhooks.endpoints import editing, max_scopes
from webhooks.events import catalog
from webhooks.models import Endpoint
from webhooks.models.endpoints import WEBHOOK_KIND

_OWN_HAS_NO_SCOPES = "The city's own endpoint gets the scopes of its events, and nothing personal. Leave this out."


class NewCityEndpointSerializer(NewEndpointSerializer):
    application = ApplicationField(required=False, allow_null=True, help_text="Without one, it is the city's own.")
    livemode = serializers.BooleanField(default=True)
    scopes = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="The most that it may receive. "
        "Default: what its events need, and nothing personal. `*` reaches no further than its application's keys, "
        "once one may read events.",
    )
    secret = serializers.CharField(
        required=False,
        min_length=8,
        max_length=256,
        trim_whitespace=False,
        help_text="One that the receiver already has. Default: a new one.",
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "scopes" in attrs and not attrs.get("application"):
            raise serializers.ValidationError({"scopes": _OWN_HAS_NO_SCOPES})
        return dict(super().validate(attrs))


class CityEndpointSerializer(EndpointSerializer):
    application = serializers.UUIDField(source="application_id", allow_null=True, help_text="Null: the city's own.")


class CityEndpointWithSecretSerializer(EndpointWithSecretSerializer, CityEndpointSerializer):
    pass


class CityEndpointViewSet(InCityViewSet[Endpoint], EndpointViewSet):
    """The city's webhook endpoints, of all applications and in both modes, newest first."""

    serializer_class = CityEndpointSerializer
    variants = {
        EndpointSerializer: CityEndpointSerializer,
        EndpointWithSecretSerializer: CityEndpointWithSecretSerializer,
    }

    def get_queryset(self) -> QuerySet[Endpoint]:
        """Chat and mail are managed in the admin only."""
        return Endpoint.existing().filter(kind=WEBHOOK_KIND).select_related("state")

    @Post(takes=NewCityEndpointSerializer, gives=EndpointWithSecretSerializer, status=201)
    def create(self, data: dict[str, Any]) -> Endpoint:
        """Create an endpoint. An application's endpoint receives only what a valid key of that application may read."""
        if (application := data.get("application")) and "scopes" not in data:
            held = scopes_of_keys(application.pk, data["livemode"])
            data = {**data, "scopes": max_scopes.default(data.get("events", [catalog.EVERYTHING]), held)}
        return editing.create_endpoint(actor=self.caller.actor, **data)

    def _managed(self) -> Endpoint:
        endpoint = self.get_object()
        if self.action == "partial_update" and "scopes" in self.body and not endpoint.application_id:
            raise serializers.ValidationError({"scopes": _OWN_HAS_NO_SCOPES})
        return endpoint

    def _require_granted(self, names: set[str]) -> None:
        """The operator may grant every scope."""
