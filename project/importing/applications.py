"""The lines that are applications."""

from collections.abc import Hashable
from unicodedata import normalize
from uuid import UUID

from django.core.exceptions import ValidationError
from rest_framework import serializers

from apikeys import applications
from apikeys.models import Application
from project.importing.batches import batches_of
from project.importing.cities import Cities
from project.importing.kind import Kind, Values, id_for
from project.importing.report import FollowsFromAnother
from project.operator_api.applications import NewApplicationSerializer
from tenants.audit import snapshot
from tenants.models import Municipality


class ApplicationLine(NewApplicationSerializer):
    city = serializers.CharField()


class Applications(Kind):
    name, plural, takes = "application", "applications", ApplicationLine

    def __init__(self, cities: Cities) -> None:
        super().__init__(cities.pending, cities.report)
        self.cities = cities
        self._by_id = {
            one.pk: one
            for batch in batches_of(cities.stored_ids)
            for one in Application.objects.filter(municipality__in=batch).order_by()
        }
        self._by_name = {_named(one.municipality_id, one.name): one for one in self._by_id.values()}
        self._mentioned: set[tuple[str, str]] = set()

    def find(self, city: Municipality, name: str) -> Application:
        if application := self._known(city, name):
            return application
        if (city.slug, name) in self._mentioned:
            raise FollowsFromAnother
        raise ValidationError({"application": f"{city.slug} has no application {name[:200]!r}, here or in the file."})

    def mention(self, given: Values) -> None:
        self._mentioned.add((str(given.get("city")).strip(), str(given.get("name")).strip()))

    def identity(self, values: Values) -> Hashable:
        return values["city"], normalize("NFC", values["name"])

    def add(self, line: int, values: Values) -> bool:
        city = self.cities.find(values.pop("city"))
        if stored := self._known(city, values["name"]):
            self.report.warn_of_differences(line, **{name: getattr(stored, name) != values[name] for name in values})
            return False
        named = _named(city.pk, values["name"])
        application = Application(id=id_for(*named), municipality_id=city.pk, **values)
        application.clean_fields(exclude=["municipality"])
        application.clean_agreement()
        self._by_name[named] = application
        self.pending.add(application)
        self.pending.record(applications.CREATED, application, snapshot(application, applications.AUDITED))
        return True

    def _known(self, city: Municipality, name: str) -> Application | None:
        """By its name, or by the name that it was imported with."""
        named = _named(city.pk, name)
        return self._by_name.get(named) or self._by_id.get(id_for(*named))


def _named(city_id: UUID, name: str) -> tuple[UUID, str]:
    """Some systems write “ä” as two characters."""
    return city_id, normalize("NFC", name)
