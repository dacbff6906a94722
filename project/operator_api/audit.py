"""`audit`: the audit entries and sign-ins of all cities, as a feed."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apikeys.api.errors import ApiError
from apikeys.api.fields import ObjectField, PublicIdField, TimestampField
from apikeys.api.pagination import list_response, page_size
from apikeys.operator.views import OperatorViewSet
from tenants.audit_feed import UnknownPosition, read_audit_feed
from tenants.models import AuditEntry
from webhooks.api.event_serializers import ObjectValueField


class PositionField(PublicIdField):
    """The id is the position in the feed, so it still works as a cursor once its entry is gone."""

    def __init__(self, **options: Any) -> None:
        super().__init__("aud", **options)

    def to_representation(self, value: int) -> str:  # type: ignore[override]
        return super().to_representation(UUID(int=value))

    def run_validation(self, data: Any = serializers.empty) -> int:
        return int(super().run_validation(data))


class AuditQuery(serializers.Serializer[Any]):
    after = PositionField(required=False, help_text="The `id` of the last entry that you have seen.")
    cursor = PositionField(required=False, help_text="The same as `after`.")


class AuditEntrySerializer(serializers.Serializer[Any]):
    id = PositionField(source="position")
    object = ObjectField("audit_entry")
    entry_id = serializers.UUIDField(source="pk", help_text="Stays the same when its city is exported and imported.")
    city = serializers.CharField(
        source="municipality.slug", allow_null=True, help_text="Its slug. Null for what concerns no city."
    )
    city_id = serializers.UUIDField(source="municipality_id", allow_null=True)
    created_at = TimestampField()
    action = serializers.CharField(help_text="Such as `key.revoked`. Expect new ones.")
    channel = serializers.ChoiceField(AuditEntry.Channel.values)
    actor = serializers.CharField(allow_blank=True)
    object_type = serializers.CharField(allow_blank=True)
    object_id = serializers.CharField(allow_blank=True)
    object_name = serializers.CharField(allow_blank=True)
    before = ObjectValueField()
    after = ObjectValueField()


class AuditViewSet(OperatorViewSet[AuditEntry]):
    errors = {"list": ("NOT_FOUND",)}
    serializer_class = AuditEntrySerializer

    @extend_schema(parameters=[AuditQuery])
    def list(self, request: Request) -> Response:
        """The audit entries and sign-ins of all cities, oldest first. A client that follows `after` misses none."""
        wanted = self.validated_query(AuditQuery)
        try:
            entries, has_more = read_audit_feed(wanted.get("cursor") or wanted.get("after", 0), page_size(request))
        except UnknownPosition:
            raise ApiError("NOT_FOUND", "The id in `after` is not from this feed.") from None
        page = AuditEntrySerializer(entries, many=True).data
        return list_response(page, page[-1]["id"] if has_more else None)
