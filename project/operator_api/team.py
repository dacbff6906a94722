"""`cities/{slug}/members` and `cities/{slug}/invitations`. Only accepting an invitation makes a member."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apikeys.api.fields import InputSerializer, ObjectField, TimestampField
from apikeys.api.posts import Post
from apikeys.operator.views import InCityViewSet
from project.operator_api.applications import ApplicationField
from tenants.accounts import invitations, team
from tenants.models import Invitation, Membership


class RoleSerializer(InputSerializer):
    role = serializers.ChoiceField(Membership.Role.values)
    application = ApplicationField(
        required=False, allow_null=True, help_text="Needed for the role `integrator`, and refused with any other."
    )


class NewInvitationSerializer(RoleSerializer):
    email = serializers.CharField(max_length=150)


class MemberSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    object = ObjectField("member")
    email = serializers.CharField(source="user.email", allow_blank=True)
    role = serializers.ChoiceField(Membership.Role.values)
    application = serializers.UUIDField(source="application_id", allow_null=True, help_text="An integrator's.")
    created_at = TimestampField()


class InvitationSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    object = ObjectField("invitation")
    email = serializers.CharField()
    role = serializers.ChoiceField(Membership.Role.values)
    application = serializers.UUIDField(source="application_id", allow_null=True, help_text="An integrator's.")
    url = serializers.SerializerMethodField(help_text="The link in the mail. Pass it on to that person only.")
    expires_at = TimestampField()

    def get_url(self, invitation: Invitation) -> str:
        return invitations.link(invitation)


class MemberViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, InCityViewSet[Membership]):
    """The city's team, newest first."""

    serializer_class = MemberSerializer

    def get_queryset(self) -> QuerySet[Membership]:
        return Membership.objects.select_related("user")

    @extend_schema(request=RoleSerializer)
    def partial_update(self, request: Request, id: str) -> Response:
        """Change a member's role, or an integrator's application. The last administrator keeps theirs."""
        member = self.get_object()
        team.change_role(member, actor=self.caller.actor, **self.validated(RoleSerializer))
        return Response(MemberSerializer(member).data)

    def destroy(self, request: Request, id: str) -> Response:
        """Remove a member, unless it is the last administrator. An account that has no city left is deleted."""
        team.remove_member(self.get_object(), actor=self.caller.actor)
        return Response(status=204)


class InvitationViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, InCityViewSet[Invitation]):
    """The city's open invitations, by address. Those that have expired stay for 30 days."""

    serializer_class = InvitationSerializer
    ordering = ("email",)

    def get_queryset(self) -> QuerySet[Invitation]:
        return Invitation.objects.all()

    @Post(takes=NewInvitationSerializer, gives=InvitationSerializer, status=201)
    def create(self, data: dict[str, Any]) -> Invitation:
        """Invite a person by mail. This replaces an earlier invitation to that address."""
        return invitations.invite(actor=self.caller.actor, **data)

    def destroy(self, request: Request, id: str) -> Response:
        """Withdraw an invitation."""
        team.withdraw_invitation(self.get_object(), actor=self.caller.actor)
        return Response(status=204)
