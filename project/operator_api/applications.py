"""`cities/{slug}/applications`."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apikeys.api.fields import InputSerializer, ObjectField, TimestampField, UuidField
from apikeys.api.posts import Post
from apikeys.applications import create_application, update_application
from apikeys.models import Application
from apikeys.operator.views import InCityViewSet


class ApplicationField(UuidField):
    """Takes the id of one of the city's applications, and gives that application."""

    def to_internal_value(self, data: Any) -> Any:
        if application := Application.objects.filter(pk=super().to_internal_value(data)).first():
            return application
        raise serializers.ValidationError("This city has no application with that id.")


class NewApplicationSerializer(InputSerializer):
    name = serializers.CharField(help_text="Unique within the city.")
    contact_email = serializers.CharField(required=False, allow_blank=True, help_text="Told of keys and failures.")
    agreement_reference = serializers.CharField(
        required=False, allow_blank=True, help_text="The data processing agreement, which personal data needs."
    )
    agreement_ends_at = TimestampField(required=False, allow_null=True)


class ApplicationChangeSerializer(NewApplicationSerializer):
    pass


class ApplicationQuery(serializers.Serializer[Any]):
    name = serializers.CharField(required=False, help_text="Only the application of exactly this name.")


class ApplicationSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    object = ObjectField("application")
    name = serializers.CharField()
    contact_email = serializers.CharField(allow_blank=True)
    agreement_reference = serializers.CharField(allow_blank=True)
    agreement_ends_at = TimestampField(allow_null=True)
    is_operator = serializers.BooleanField(help_text="Made with `issuekey --operator`, and exempt from the plan.")
    created_at = TimestampField()


class ApplicationViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, InCityViewSet[Application]):
    """The city's applications, newest first."""

    serializer_class = ApplicationSerializer

    def get_queryset(self) -> QuerySet[Application]:
        return Application.objects.all()

    def filter_queryset(self, queryset: Any) -> Any:
        return queryset.filter(**self.validated_query(ApplicationQuery))

    @extend_schema(parameters=[ApplicationQuery])
    def list(self, request: Request) -> Response:
        return super().list(request)

    @Post(takes=NewApplicationSerializer, gives=ApplicationSerializer, status=201)
    def create(self, data: dict[str, Any]) -> Application:
        """Create an application: one vendor's system in this city."""
        return create_application(actor=self.caller.actor, **data)

    @extend_schema(request=ApplicationChangeSerializer)
    def partial_update(self, request: Request, id: str) -> Response:
        """Change an application."""
        application, data = self.get_object(), self.validated(ApplicationChangeSerializer, partial=True)
        return Response(ApplicationSerializer(update_application(application, actor=self.caller.actor, **data)).data)
