"""`cities/{slug}/portal_sessions`."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from apikeys.api.fields import ObjectField, TimestampField
from apikeys.api.posts import Post
from apikeys.operator.views import InCityViewSet
from project.operator_api.team import NewInvitationSerializer
from tenants.accounts import portal
from tenants.models import Membership, PortalSession


class NewPortalSessionSerializer(NewInvitationSerializer):
    return_url = serializers.CharField(
        required=False,
        allow_null=True,
        max_length=portal.LONGEST_RETURN_URL,
        help_text="An http or https address in your application. Every page links back to it.",
    )


class PortalSessionSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    object = ObjectField("portal_session")
    email = serializers.CharField()
    role = serializers.ChoiceField(Membership.Role.values)
    application = serializers.UUIDField(source="application_id", allow_null=True, help_text="An integrator's.")
    return_url = serializers.SerializerMethodField()
    url = serializers.CharField(required=False, help_text="Send the person's browser here. Shown this once.")
    expires_at = TimestampField(help_text="Of the link.")

    def get_return_url(self, session: PortalSession) -> str | None:
        return session.return_url or None


class PortalSessionViewSet(InCityViewSet[PortalSession]):
    serializer_class = PortalSessionSerializer

    def get_queryset(self) -> QuerySet[PortalSession]:
        return PortalSession.objects.all()

    @Post(takes=NewPortalSessionSerializer, gives=PortalSessionSerializer, status=201)
    def create(self, data: dict[str, Any]) -> PortalSession:
        """Make a link that signs a person in to this city's admin, once and within five minutes."""
        session, url = portal.make_link(
            data["email"],
            data["role"],
            data.get("return_url") or "",
            application=data.get("application"),
            key_id=self.caller.id,
            actor=self.caller.actor,
        )
        vars(session)["url"] = url
        return session
