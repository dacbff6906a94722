"""Finding the cities that a batch of events names."""

from collections.abc import Iterable
from contextlib import suppress
from uuid import UUID

from rest_framework import serializers

from tenants.context import all_cities
from tenants.db.sql import Statement, rows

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
