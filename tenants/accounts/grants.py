"""What someone may do, and in which city. Every way of signing in ends in a `Grant`, and pages ask nothing else."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from django.db.models import Exists, OuterRef

from tenants.context import all_cities
from tenants.models import IdentityProvider, Membership, Municipality, PortalSession, User


class Grant(NamedTuple):
    city: Municipality
    role: str
    needs_provider: bool = False
    """The person signed in with a password, and this city accepts only its identity provider."""
    application: Any = None
    """An integrator's."""

    @classmethod
    def of(cls, holder: Membership | PortalSession, *, needs_provider: bool = False) -> Self:
        return cls(holder.municipality, holder.role, needs_provider, holder.application)


def grants_of_account(user: User, entered_cities: Iterable[str]) -> list[Grant]:
    """For a password's session. `entered_cities` are the ids of those that an operator has entered."""
    with all_cities():
        required = IdentityProvider.objects.filter(municipality=OuterRef("municipality"), is_required=True)
        memberships = Membership.objects.filter(user=user, municipality__is_active=True)
        memberships = memberships.select_related("municipality__plan", "application")
        grants = {
            member.municipality_id: Grant.of(member, needs_provider=member.needs_provider)
            for member in memberships.annotate(needs_provider=Exists(required))
        }
        if user.is_superuser:
            entered = Municipality.objects.filter(pk__in=entered_cities).select_related("plan")
            grants |= {city.pk: Grant(city, Membership.Role.ADMINISTRATOR) for city in entered}
    return sorted(grants.values(), key=lambda grant: grant.city.name)
