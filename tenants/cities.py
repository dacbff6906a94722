"""Creating, finding and changing cities."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext_lazy as _

from tenants import changes
from tenants.audit import Action, Actor
from tenants.context import all_cities, city_context
from tenants.models import Municipality

CREATED = Action("city.created", _("City created"))
CHANGED = Action("city.changed", _("City changed"))

_AUDITED = ["slug", "name", "timezone", "plan", "api_override", "rate_limit_override"]


@transaction.atomic
def create_city(city: Municipality, *, actor: Actor) -> Municipality:
    with all_cities():
        city.validate_unique()
    with city_context(city):
        return changes.create(city, CREATED, actor, _AUDITED)


@transaction.atomic
def update_city(city: Municipality, *, actor: Actor, **values: Any) -> Municipality:
    with city_context(city):
        return changes.update(city, values, CHANGED, actor)


def find_city(slug: str) -> Municipality:
    with all_cities():
        if city := Municipality.objects.select_related("plan").filter(slug=slug).first():
            return city
    raise ValidationError(f"There is no city {slug!r}. `stadttor listcities` shows them all.")
