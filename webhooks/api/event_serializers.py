"""What the event routes take and give."""

from typing import Any

import msgspec
from rest_framework import serializers

from apikeys.api.errors import TOO_LARGE
from apikeys.api.fields import BuiltOnce, InputSerializer, ObjectField, PublicIdField, TimestampField
from apikeys.auth.callers import Caller
from tenants.errors import TooLarge
from webhooks.events import catalog
from webhooks.events.publishing import draft
from webhooks.models import ENDPOINT_PREFIX, EVENT_PREFIX, Event

MAX_BATCH = 500


class ObjectValueField(serializers.DictField):
    """A JSON object, passed on untouched."""

    def run_child_validation(self, data: Any) -> Any:
        return data

    def to_representation(self, value: Any) -> Any:
        return value


def shows_personal(event: Event, caller: Caller) -> bool:
    return bool(event.personal) and _may_see_personal(event, caller)


def _may_see_personal(event: Event, caller: Caller) -> bool:
    return catalog.event_types[event.type].catalog.personal_scope in caller.scopes


class NewEventSerializer(BuiltOnce, InputSerializer):
    type = serializers.CharField()
    data = ObjectValueField(help_text="At most 256 KiB, checked against the type's schema.")  # type: ignore[assignment]
    occurred_at = TimestampField(required=False, allow_null=True, help_text="Default: now.")
    external_id = serializers.CharField(
        required=False,
        allow_null=True,
        trim_whitespace=False,
        max_length=catalog.MAX_ID_LENGTH,
        help_text="Your own id. Repeating it with the same type returns the first event.",
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Event]:
        try:
            return {"draft": self.draft_of(attrs)}
        except TooLarge as error:
            raise serializers.ValidationError(error.message_dict, code=TOO_LARGE) from error

    def draft_of(self, attrs: dict[str, Any]) -> Event:
        caller = self.context["view"].caller
        return draft(**attrs, livemode=caller.livemode, publisher=caller)


class NewEventsSerializer(InputSerializer):
    events = serializers.ListField(child=NewEventSerializer(), allow_empty=False, max_length=MAX_BATCH)

    most_items = {"events": MAX_BATCH}


class ResendSerializer(InputSerializer):
    endpoint = PublicIdField(ENDPOINT_PREFIX, required=False, help_text="Default: every subscribed endpoint.")


class FeedQuerySerializer(serializers.Serializer[Any]):
    after = PublicIdField(EVENT_PREFIX, required=False, help_text="The last event that you have seen.")
    cursor = PublicIdField(EVENT_PREFIX, required=False, help_text="The same as `after`.")
    type = serializers.CharField(required=False, help_text="A type, or a pattern such as `session.*`.")
    latest = serializers.BooleanField(
        default=False, help_text="Only the newest event, to follow the feed from now on. Ignored with `after`."
    )


class EventSerializer(BuiltOnce):
    id = PublicIdField(EVENT_PREFIX)
    object = ObjectField("event")
    type = serializers.CharField()
    livemode = serializers.BooleanField()
    created_at = TimestampField()
    external_id = serializers.CharField(allow_null=True)
    data = ObjectValueField()  # type: ignore[assignment]

    def to_representation(self, instance: Event) -> Any:
        """By hand, so that the stored text goes out as it is."""
        message = instance.message(with_personal=_may_see_personal(instance, self.context["view"].caller))
        return {
            "id": message.id,
            "object": "event",
            "type": message.type,
            "livemode": message.livemode,
            "created_at": message.created_at,
            "external_id": instance.external_id or None,
            "data": msgspec.Raw(message.data),
        }


class EventTypeSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(source="name")
    object = ObjectField("event_type")
    name = serializers.CharField()
    catalog = serializers.CharField(source="catalog.name")
    description = serializers.CharField()
    scope = serializers.CharField(source="catalog.read_scope", help_text="Needed to receive it.")
    publish_scope = serializers.CharField(source="catalog.write_scope", allow_null=True)
    personal_fields = serializers.ListField(child=serializers.CharField(), source="catalog.personal_fields")
    live_only = serializers.BooleanField(help_text="Shown on the city's dashboard, and never sent.")
    schema = ObjectValueField()
    example = ObjectValueField()
