"""`cities/{slug}/erasures`."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from apikeys.api.fields import InputSerializer, ObjectField, TimestampField
from apikeys.api.posts import Post
from apikeys.operator.views import InCityViewSet
from tenants.models import AuditEntry
from webhooks.events import catalog
from webhooks.events.erasure import erase_on_request

MAX_SUBJECTS = 500


class NewErasureSerializer(InputSerializer):
    subjects = serializers.ListField(
        child=serializers.CharField(max_length=catalog.MAX_ID_LENGTH, trim_whitespace=False),
        allow_empty=False,
        max_length=MAX_SUBJECTS,
        help_text="The `data.id` of the events.",
    )

    most_items = {"subjects": MAX_SUBJECTS}


class ErasureSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField(help_text="The `entry_id` of its audit entry.")
    object = ObjectField("erasure")
    events = serializers.IntegerField(source="after.events", help_text="How many events lost their personal fields.")
    created_at = TimestampField()


class ErasureViewSet(InCityViewSet[AuditEntry]):
    serializer_class = ErasureSerializer

    def get_queryset(self) -> QuerySet[AuditEntry]:
        """An erasure leaves nothing but its audit entry."""
        return AuditEntry.objects.all()

    @Post(takes=NewErasureSerializer, gives=ErasureSerializer, status=200)
    def create(self, data: dict[str, Any]) -> AuditEntry:
        """Remove the personal fields from the city's events about these subjects, in both modes and for good."""
        return erase_on_request(data["subjects"], actor=self.caller.actor)
