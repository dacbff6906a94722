"""`events`: publishing for many cities in one call."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.utils.functional import cached_property
from rest_framework import serializers

from apikeys.api.fields import InputSerializer
from apikeys.api.posts import Post
from apikeys.operator.models import OperatorKey
from apikeys.operator.views import OperatorViewSet
from tenants.context import all_cities, city_context
from tenants.db.sql import Statement, rows
from webhooks.api.event_serializers import MAX_BATCH, EventSerializer, NewEventSerializer
from webhooks.events import catalog
from webhooks.events.publishing import as_first_published, draft, publish_drafts
from webhooks.models import Event

_NOT_BEING_DELETED = "NOT EXISTS (SELECT 1 FROM tenants_deletedcity WHERE city_id = city.id AND finished_at IS NULL)"
_FIND_CITIES = Statement(
    f"""
    SELECT wanted.name, city.id, city.slug FROM ROWS(slugs: name text) wanted
    JOIN tenants_municipality city ON city.slug = wanted.name WHERE {_NOT_BEING_DELETED}
    UNION
    SELECT wanted.name, city.id, city.slug FROM ROWS(ids: name text, id uuid) wanted
    JOIN tenants_municipality city ON city.id = wanted.id WHERE {_NOT_BEING_DELETED}
    """,
    prepared=True,
)


class NamedCities:
    """The cities that a request names by slug or id, found with one statement."""

    def __init__(self, names: Iterable[str]) -> None:
        wanted, ids = set(names), []
        for name in wanted:
            with suppress(ValueError):
                ids.append((name, UUID(name)))
        with all_cities():
            found = _FIND_CITIES.fetch(tuple[str, UUID, str], slugs=rows((name,) for name in wanted), ids=rows(ids))
        self.slugs = {city: slug for _name, city, slug in found}
        self._ids: dict[str, list[UUID]] = {}
        for name, city, _slug in found:
            self._ids.setdefault(name, []).append(city)

    def id_of(self, name: str) -> UUID:
        match self._ids.get(name):
            case [city]:
                return city
            case None:
                raise serializers.ValidationError({"city": f"There is no city with the slug or id {name!r}."})
        raise serializers.ValidationError({"city": "This is one city's id and another city's slug."})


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

    @Post(takes=NewCityEventsSerializer, gives=CityEventSerializer, status=201, many=True)
    def create(self, data: dict[str, Any]) -> Sequence[Event]:
        """Publish up to 500 events, for any cities and in either mode, all or none.

        For a city that is not active, or whose plan lacks them, the events are stored and their deliveries are held.
        """
        with all_cities():
            return publish_drafts([entry["draft"] for entry in data["events"]])
