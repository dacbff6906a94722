"""`events`: publishing for many cities in one call."""

from collections.abc import Sequence
from typing import Any

from django.utils.functional import cached_property
from rest_framework import serializers

from apikeys.api.fields import InputSerializer
from apikeys.api.posts import Post
from apikeys.operator.models import OperatorKey
from apikeys.operator.views import OperatorViewSet
from project.operator_api.named_cities import NamedCities
from tenants.context import all_cities, city_context
from webhooks.api.event_serializers import MAX_BATCH, EventSerializer, NewEventSerializer
from webhooks.events import catalog
from webhooks.events.publishing import as_first_published, draft, publish_drafts
from webhooks.models import Event


class NewCityEventSerializer(NewEventSerializer):
    city = serializers.CharField(max_length=63, help_text="Its slug or its id.")
    livemode = serializers.BooleanField(default=True)

    def draft_of(self, attrs: dict[str, Any]) -> Event:
        view = self.context["view"]
        if catalog.find_type(attrs["type"]).catalog.write_scope is None:
            raise serializers.ValidationError({"type": "Nobody may publish this type: the product raises it itself."})
        with city_context(view.cities.id_of(attrs.pop("city"))):
            event = draft(**attrs)
        event.publisher_key = view.caller.id
        return event


class NewCityEventsSerializer(InputSerializer):
    events = serializers.ListField(child=NewCityEventSerializer(), allow_empty=False, max_length=MAX_BATCH)

    most_items = {"events": MAX_BATCH}


class CityEventSerializer(EventSerializer):
    """Without the personal fields."""

    city = serializers.CharField(help_text="Its slug.")
    city_id = serializers.UUIDField()

    def to_representation(self, instance: Event) -> Any:
        city = instance.municipality_id
        return {**super().to_representation(instance), "city": self.context["view"].cities.slugs[city], "city_id": city}


class CityEventViewSet(OperatorViewSet[Event]):
    scope = OperatorKey.Scope.PUBLISH.value
    wrapping = {"create": 3}
    serializer_class = CityEventSerializer

    @cached_property
    def cities(self) -> NamedCities:
        """First used once the body is known to have a list of no more events than allowed."""
        return NamedCities(str(entry.get("city")).strip() for entry in self.body["events"] if isinstance(entry, dict))

    def recall(self, ids: Sequence[str]) -> Sequence[Event]:
        drafts = [entry["draft"] for entry in self.validated(NewCityEventsSerializer)["events"]]
        with all_cities():
            return as_first_published(drafts, ids)

    @Post(takes=NewCityEventsSerializer, gives=CityEventSerializer, status=201, many=True, stored_by=publish_drafts)
    def create(self, data: dict[str, Any]) -> Sequence[Event]:
        """Publish up to 500 events, for any cities and in either mode, all or none.

        For a city that is not active, or whose plan lacks them, the events are stored and their deliveries are held.
        """
        return [entry["draft"] for entry in data["events"]]
