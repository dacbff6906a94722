"""The lines that are cities."""

from collections.abc import Collection, Hashable, Sequence
from uuid import UUID

from django.core.exceptions import ValidationError
from rest_framework import serializers

from project.importing.batches import batches_of
from project.importing.kind import Kind, Values
from project.importing.pending import Pending
from project.importing.report import FollowsFromAnother, Report
from project.operator_api.cities import CityChangeSerializer
from tenants import cities
from tenants.audit import snapshot
from tenants.models import DeletedCity, Municipality, Plan
from tenants.provisioning import DEFAULT_PLAN


class CityLine(CityChangeSerializer):
    slug = serializers.CharField()
    name = serializers.CharField()


class Cities(Kind):
    name, plural, takes = "city", "cities", CityLine

    def __init__(self, pending: Pending, report: Report, slugs: Collection[str]) -> None:
        super().__init__(pending, report)
        self._plans = {DEFAULT_PLAN: Plan(name=DEFAULT_PLAN)} | {plan.name: plan for plan in Plan.objects.all()}
        self._by_slug = {
            city.slug: city
            for batch in batches_of(sorted(slugs))
            for city in Municipality.objects.filter(slug__in=batch).order_by()
        }
        self.stored_ids = [city.pk for city in self._by_slug.values()]
        """Of the cities that the file names and that exist."""
        self._deleted = {record.slug: record for record in DeletedCity.objects.order_by("started_at")}
        self._spellings = {slug.lower(): slug for slug in Municipality.objects.values_list("slug", flat=True)}
        self._slugs_by_id: dict[UUID, str] = {}
        self._mentioned: set[str] = set()

    def find(self, slug: str) -> Municipality:
        if city := self._by_slug.get(slug):
            if (deletion := self._deleted.get(slug)) and not deletion.finished_at:
                cities.refuse_while_being_deleted(city)
            return city
        if slug in self._mentioned:
            raise FollowsFromAnother
        raise ValidationError({"city": f"There is no city with the slug {slug[:100]!r}, here or in the file."})

    def mention(self, given: Values) -> None:
        self._mentioned.add(str(given.get("slug")).strip())

    def look_up(self, batch: Sequence[Values]) -> None:
        taken = Municipality.objects.filter(pk__in=[values["id"] for values in batch if "id" in values])
        self._slugs_by_id.update(taken.values_list("id", "slug"))

    def identity(self, values: Values) -> Hashable:
        return str(values["slug"])

    def add(self, line: int, values: Values) -> bool:
        slug = values["slug"]
        if slug in self._by_slug:
            self._compare(line, self.find(slug), values)
            return False
        if deletion := self._deleted.get(slug):
            raise ValidationError(
                f"The city {slug} was deleted on {deletion.started_at:%Y-%m-%d}. Take its lines out, "
                "or bring it back on purpose with `stadttor createcity` first."
            )
        city = Municipality(**{**values, "plan": self._plan_named(values.get("plan", DEFAULT_PLAN))})
        city.clean_fields(exclude=["plan"])
        if (holder := self._spellings.setdefault(slug.lower(), slug)) != slug:
            raise cities.slug_is_taken(holder)
        if (holder := self._slugs_by_id.setdefault(city.pk, slug)) != slug:
            raise ValidationError({"id": f"The city {holder} has this id."})
        self._by_slug[slug] = city
        self.pending.cities.append(city)
        self.pending.record(cities.CREATED, city, snapshot(city, cities.AUDITED))
        return True

    def _plan_named(self, name: str) -> Plan:
        if name not in self._plans:
            raise ValidationError({"plan": f"There is no plan {name[:100]!r}. Create it first."})
        return self._plans[name]

    def _compare(self, line: int, city: Municipality, values: Values) -> None:
        if values.get("id", city.pk) != city.pk:
            raise ValidationError({"id": f"The city {city.slug} exists with the id {city.pk}."})
        differs = {name: getattr(city, name) != value for name, value in values.items() if name != "plan"}
        if "plan" in values:
            differs["plan"] = city.plan_id != getattr(self._plans.get(values["plan"]), "pk", None)
        self.report.warn_of_differences(line, active=differs.pop("is_active", False), **differs)
