"""Sessions that someone else vouches for: the operator's portal, or a city's identity provider.

Such a visit is no sign-in to an account. The session names one row of one city and no user, and pages get a stand-in
as `request.user`. So whatever address was asserted, there is no password, second step or other city to reach.
"""

from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.contrib.auth.signals import user_logged_in
from django.contrib.sessions.backends.base import SessionBase
from django.db.models import Exists
from django.dispatch import receiver
from django.http import HttpRequest
from django.middleware.csrf import rotate_token
from django.utils import timezone

from tenants.accounts.grants import Grant
from tenants.accounts.record import Method
from tenants.context import city_context
from tenants.models import IdentityProvider, Membership, PortalSession

LONGEST = timedelta(seconds=settings.SESSION_COOKIE_AGE)
"""However busy a visit is, whoever vouched for it is asked again after this long."""

_KEY = "visit"
_MARKS: dict[str, str] = {Method.PORTAL: "portal", Method.PROVIDER: "SSO"}


class Visitor(AnonymousUser):
    """Stands in for the user. It has no id and no permissions, and cannot be saved."""

    has_two_factor = False

    def __init__(self, email: str) -> None:
        self.email = email

    def __str__(self) -> str:
        return self.email

    @property
    def is_anonymous(self) -> Any:
        return False

    @property
    def is_authenticated(self) -> Any:
        return True


class Visit(NamedTuple):
    method: str
    grant: Grant
    email: str
    return_url: str = ""
    membership: Membership | None = None

    @property
    def is_by_portal(self) -> bool:
        return self.method == Method.PORTAL


def actor_name(email: str, method: str) -> str:
    """Marked, so that an asserted address never passes for that account in the audit log."""
    return f"{email} ({_MARKS[method]})"


def actor_names(email: str) -> list[str]:
    """All names under which someone with this address may have acted."""
    return [email, *(actor_name(email, method) for method in _MARKS)]


def start_by_portal(request: HttpRequest, session: PortalSession) -> None:
    _start(request, session.municipality_id, portal=str(session.pk))


def start_by_provider(request: HttpRequest, provider: IdentityProvider, member: Membership) -> None:
    known = {"membership": member.pk, "subject": member.subject, "generation": member.user.session_generation}
    _start(request, member.municipality_id, provider=str(provider.pk), **known)


def _start(request: HttpRequest, city_id: UUID, **stored: Any) -> None:
    """Ends whatever sign-in this browser had."""
    request.session.flush()
    rotate_token(request)
    request.session[_KEY] = {"city": str(city_id), "until": (timezone.now() + LONGEST).timestamp(), **stored}


def outlive(session: SessionBase, generation: int) -> None:
    """Keep this visit, although the member's other sessions have just been ended."""
    session[_KEY] = {**session[_KEY], "generation": generation}


def present(session: SessionBase) -> Visit | None:
    """Read anew for each request, so that a removal holds at once."""
    stored = session.get(_KEY)
    if not stored or stored["until"] <= timezone.now().timestamp():
        return None
    with city_context(stored["city"]):
        return _by_portal(stored) if "portal" in stored else _by_provider(stored)


def _by_portal(stored: dict[str, Any]) -> Visit | None:
    rows = PortalSession.in_force().filter(pk=stored["portal"], municipality__is_active=True)
    row = rows.select_related("municipality__plan", "application").first()
    return Visit(Method.PORTAL, Grant.of(row), row.email, return_url=row.return_url) if row else None


def _by_provider(stored: dict[str, Any]) -> Visit | None:
    rows = Membership.objects.filter(
        Exists(IdentityProvider.objects.filter(pk=stored["provider"])),  # and not one that was set up after it
        pk=stored["membership"],
        subject=stored["subject"],
        municipality__is_active=True,
        user__is_active=True,
        user__session_generation=stored["generation"],
    )
    row = rows.select_related("municipality__plan", "application", "user").first()
    return Visit(Method.PROVIDER, Grant.of(row), str(row.user), membership=row) if row else None


@receiver(user_logged_in)
def _end_with_a_password(request: HttpRequest, **_signal: Any) -> None:
    request.session.pop(_KEY, None)
