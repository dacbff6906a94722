"""Creating, finding and changing cities and their plans."""

from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext_lazy as _

from tenants import changes
from tenants.audit import Action, Actor, snapshot
from tenants.context import all_cities, city_context
from tenants.errors import Conflict
from tenants.models import DeletedCity, Municipality, Plan

CREATED = Action("city.created", _("City created"))
CHANGED = Action("city.changed", _("City changed"))
DELETED = Action("city.deleted", _("City deleted"), in_cities=False)
PLAN_CREATED = Action("plan.created", _("Plan created"), in_cities=False)
PLAN_CHANGED = Action("plan.changed", _("Plan changed"))

AUDITED = ["slug", "name", "timezone", "plan", "api_override", "rate_limit_override"]


@transaction.atomic
def create_city(city: Municipality, *, actor: Actor) -> Municipality:
    claim_slug(city.slug, city.pk)
    with all_cities():
        city.validate_unique()
    with city_context(city):
        return changes.create(city, CREATED, actor, AUDITED)


@transaction.atomic
def update_city(city: Municipality, *, actor: Actor, **values: Any) -> Municipality:
    with city_context(city):
        refuse_while_being_deleted(changes.lock(city))
        if values.get("slug", city.slug) != city.slug:
            claim_slug(values["slug"], city.pk)
        return changes.update(city, values, CHANGED, actor)


def claim_slug(slug: str, city_id: UUID) -> None:
    """Refuse one that another city has, in upper or lower case. Call in the transaction that stores it.

    This is no constraint of the database, because stored cities may already differ only in that way.
    """
    changes.lock_name(f"slug {slug.lower()}")
    with all_cities():
        if other := Municipality.objects.filter(slug__iexact=slug).exclude(pk=city_id).first():
            raise slug_is_taken(other.slug)


def slug_is_taken(holder: str) -> Conflict:
    text = _("The city “%(slug)s” already exists. Short names must differ in more than upper and lower case.")
    return Conflict({"slug": text % {"slug": holder}})


@transaction.atomic
def ensure_plan(wanted: Plan, *, actor: Actor) -> tuple[Plan, bool]:
    """Store this plan, which the caller has checked, unless one has its name. Also gives whether it is new."""
    values = snapshot(wanted, ["includes_api", "rate_limit", "products"])
    plan, is_new = Plan.objects.get_or_create(name=wanted.name, defaults=values)
    if is_new:
        PLAN_CREATED.record_without_city(actor, plan, after=_as_recorded(values))
    return plan, is_new


@transaction.atomic
def update_plan(plan: Plan, *, actor: Actor, **values: Any) -> None:
    """Each city on the plan gets an audit entry, since its access changes with it."""
    plan.refresh_from_db(from_queryset=Plan.objects.select_for_update(no_key=True))
    changed = {name: value for name, value in values.items() if getattr(plan, name) != value}
    before = snapshot(plan, changed)
    vars(plan).update(changed)
    plan.full_clean()
    plan.save()
    with all_cities():
        cities = list(Municipality.objects.filter(plan=plan)) if changed else []
    if changed and not cities:
        PLAN_CHANGED.record_without_city(actor, plan, _as_recorded(before), _as_recorded(changed))
    for city in cities:
        with city_context(city):
            PLAN_CHANGED.record(actor, plan, _as_recorded(before), _as_recorded(changed))


def _as_recorded(values: dict[str, Any]) -> dict[str, Any]:
    """The log shows null and an empty list alike, but here one means all products and the other none."""
    return {name: "*" if name == "products" and value is None else value for name, value in values.items()}


def refuse_while_being_deleted(city: Municipality) -> None:
    if DeletedCity.objects.filter(city_id=city.pk, finished_at=None).exists():
        raise Conflict(_("This city is partly deleted. Finish that with “stadttor deletecity”."))


def find_city(slug: str) -> Municipality:
    with all_cities():
        if city := Municipality.objects.select_related("plan").filter(slug=slug).first():
            return city
    raise ValidationError(f"There is no city {slug!r}. `stadttor listcities` shows them all.")
