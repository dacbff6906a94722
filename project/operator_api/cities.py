"""`cities`. A PUT says how one should be, so it is safe to repeat."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apikeys.api.fields import InputSerializer, ObjectField, TimestampField, UuidField
from apikeys.operator.views import OperatorViewSet
from tenants.context import all_cities
from tenants.models import Municipality
from tenants.provisioning import DEFAULT_PLAN, put_city


class CityChangeSerializer(InputSerializer):
    name = serializers.CharField(required=False, help_text="Required for a new city.")
    id = UuidField(required=False, help_text="The city's id in your own product. It never changes.")
    timezone = serializers.CharField(required=False, help_text="Europe/Berlin for a new city.")
    plan = serializers.CharField(required=False, help_text=f"A plan's name; {DEFAULT_PLAN} for a new city.")
    active = serializers.BooleanField(source="is_active", required=False)
    api_override = serializers.BooleanField(required=False, allow_null=True, help_text="Null: the plan decides.")
    rate_limit_override = serializers.IntegerField(required=False, allow_null=True, help_text="Null: the plan decides.")


class CitySerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    object = ObjectField("city")
    slug = serializers.CharField()
    name = serializers.CharField()
    timezone = serializers.CharField()
    plan = serializers.CharField(source="plan.name")
    active = serializers.BooleanField(source="is_active")
    api = serializers.BooleanField(source="has_api", help_text="By its plan, or by `api_override`.")
    api_override = serializers.BooleanField(allow_null=True)
    rate_limit = serializers.IntegerField(help_text="By its plan, or by `rate_limit_override`.")
    rate_limit_override = serializers.IntegerField(allow_null=True)
    created_at = TimestampField()


class CityViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, OperatorViewSet[Municipality]):
    """The cities, by slug."""

    serializer_class = CitySerializer
    ordering = ("slug",)
    lookup_field = lookup_url_kwarg = "slug"

    def admit(self, request: Request) -> None:
        super().admit(request)
        self._until_answered.enter_context(all_cities())

    def get_queryset(self) -> QuerySet[Municipality]:
        return Municipality.objects.select_related("plan")

    @extend_schema(request=CityChangeSerializer, responses={200: CitySerializer, 201: CitySerializer})
    def update(self, request: Request, slug: str) -> Response:
        """Create or change a city. Fields left out stay."""
        city, is_new = put_city(slug, actor=self.caller.actor, **self.validated(CityChangeSerializer))
        return Response(CitySerializer(city).data, 201 if is_new else 200)
