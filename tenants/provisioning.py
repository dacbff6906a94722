"""Making a plan or a city be as the operator says, whether or not it exists yet."""

from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from tenants.audit import Actor
from tenants.cities import create_city, ensure_plan, update_city, update_plan
from tenants.context import all_cities
from tenants.errors import Conflict
from tenants.models import Municipality, Plan

DEFAULT_PLAN = "Standard"


@transaction.atomic
def put_plan(name: str, *, actor: Actor, **values: Any) -> tuple[Plan, bool]:
    """The plan, and whether it is new."""
    if name != name.strip():
        raise ValidationError({"name": "Must not begin or end with a space."})
    Plan(name=name).clean_fields()
    if values.get("products"):  # as they are stored, or a repeat would count as a change
        values["products"] = sorted(set(values["products"]))
    wanted = Plan(name=name, **values)
    if not Plan.objects.filter(name=name).exists():  # one that exists may keep a product that is switched off
        wanted.full_clean(validate_unique=False)
    plan, is_new = ensure_plan(wanted, actor=actor)
    if not is_new:
        update_plan(plan, actor=actor, **values)
    return plan, is_new


@transaction.atomic
def put_city(slug: str, *, actor: Actor, id: UUID | None = None, **values: Any) -> tuple[Municipality, bool]:
    """The city, and whether it is new. `plan` is a name."""
    if "plan" in values:
        values["plan"] = _plan_named(values["plan"], actor)
    if (city := _find(slug=slug)) is None:
        try:
            return _create(slug, {**values, **({"id": id} if id else {})}, actor), True
        except (IntegrityError, ValidationError):
            if (city := _find(slug=slug)) is None:  # otherwise a parallel call was first
                if id and (other := _find(id=id)):
                    raise Conflict({"id": f"This is the id of the city {other.slug}."}) from None
                raise
    if id and id != city.id:
        raise Conflict({"id": f"The city {slug} has the id {city.id}, which cannot change."})
    return update_city(city, actor=actor, **values), False


@transaction.atomic
def _create(slug: str, values: dict[str, Any], actor: Actor) -> Municipality:
    if "name" not in values:
        raise ValidationError({"name": "A new city needs a name."})
    plan = values.pop("plan", None) or _plan_named(DEFAULT_PLAN, actor)
    return create_city(Municipality(slug=slug, plan=plan, **values), actor=actor)


def _find(**named: object) -> Municipality | None:
    with all_cities():
        return Municipality.objects.filter(**named).first()


def _plan_named(name: str, actor: Actor) -> Plan:
    """Only the default plan is made on demand: a misspelt name must not give a city everything."""
    if name == DEFAULT_PLAN:
        return ensure_plan(Plan(name=name), actor=actor)[0]
    if plan := Plan.objects.filter(name=name).first():
        return plan
    raise ValidationError({"plan": f"There is no plan {name[:100]!r}. Create it first."})
