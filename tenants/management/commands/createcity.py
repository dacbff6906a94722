from typing import Any
from uuid import UUID

from django.core.management import CommandError, CommandParser
from django.db import transaction
from django.utils import timezone

from tenants.accounts import invitations
from tenants.audit import command_actor
from tenants.cities import create_city, ensure_plan
from tenants.context import all_cities, city_context
from tenants.db.locks import global_lock
from tenants.management.base import ReportingCommand
from tenants.models import Invitation, Membership, Municipality, Plan
from tenants.provisioning import DEFAULT_PLAN


class Command(ReportingCommand):
    help = "Create a city. Repeating the command changes nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("--name", help="default: the slug")
        parser.add_argument("--id", type=UUID, help="the city's id in your own product")
        parser.add_argument("--timezone", help="default: Europe/Berlin")
        parser.add_argument("--plan", help=f"created if new; default: {DEFAULT_PLAN}")
        parser.add_argument(
            "--no-api", dest="has_api", action="store_false", default=None, help="whatever the plan says"
        )
        parser.add_argument("--rate-limit", type=int, help="requests per minute and key, whatever the plan says")
        parser.add_argument("--admin-email", help="invite this person as an administrator, and print their link")

    @global_lock()  # so that a parallel repeat finds the city
    @transaction.atomic
    def report(self, **options: Any) -> dict[str, Any]:
        with all_cities():
            city = Municipality.objects.filter(slug=options["slug"]).first()
        if city:
            _require_same(city, options)
        else:
            city = create_city(_new_city(options), actor=command_actor())
        result: dict[str, Any] = {"id": str(city.id), "slug": city.slug}
        if options["admin_email"] is not None:
            with city_context(city):
                result["invitation_url"] = _invitation_url(options["admin_email"].lower())
        return result


def _invitation_url(email: str) -> str | None:
    """A repeat prints the same link while that is valid, and none once the person has joined."""
    role = Membership.Role.ADMINISTRATOR
    if Membership.objects.filter(user__email__iexact=email, role=role).exists():
        return None
    earlier = Invitation.objects.filter(email=email, role=role, expires_at__gt=timezone.now()).first()
    return invitations.link(earlier or invitations.invite(email, role, actor=command_actor()))


def _new_city(options: dict[str, Any]) -> Municipality:
    plan = Plan(name=options["plan"] or DEFAULT_PLAN)
    plan.clean_fields()
    return Municipality(
        slug=options["slug"],
        name=options["name"] or options["slug"],
        plan=ensure_plan(plan, actor=command_actor())[0],
        api_override=options["has_api"],
        rate_limit_override=options["rate_limit"],
        **{name: options[name] for name in ("id", "timezone") if options[name] is not None},
    )


def _require_same(city: Municipality, options: dict[str, Any]) -> None:
    for name in ("id", "name", "timezone", "plan", "has_api", "rate_limit"):
        if options[name] is not None and str(options[name]) != str(getattr(city, name)):
            raise CommandError(
                f"The city {city.slug} exists with {name} {str(getattr(city, name))!r}. "
                "Change it with `stadttor updatecity` or at /operator/."
            )
