"""Ending a person's sessions before they run out."""

from typing import Any

from django.db.models import F

from tenants.context import all_cities
from tenants.models import Membership, PortalSession, User


def end_sessions(user: User) -> None:
    """In every browser, whether opened by password or through an identity provider."""
    with all_cities():
        User.objects.filter(pk=user.pk).update(session_generation=F("session_generation") + 1)


def end_sessions_of_member(membership: Membership) -> None:
    """Also the present city's portal sessions and unused portal links for that address."""
    end_sessions(membership.user)
    PortalSession.objects.filter(email=membership.user.email.lower()).delete()


def end_portal_sessions_of(application: Any) -> None:
    """Those of its integrators, and their unused links."""
    PortalSession.objects.filter(application=application).delete()
