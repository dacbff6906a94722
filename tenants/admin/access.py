"""Who is asking, and for which city. The middleware holds that city's context for the whole response."""

from typing import cast

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse
from django.utils import timezone

from tenants.admin.addresses import addressing, parse_address
from tenants.audit import Actor, Channel
from tenants.context import all_cities
from tenants.models import Membership, Municipality, User
from tenants.types import Handler

_ENTERED_CITIES = "entered_cities"


class AdminRequest(HttpRequest):
    """What the middleware adds to a request. On the operator site `city` is None."""

    user: User
    actor: Actor
    city: Municipality
    role: str
    cities: list[Municipality]
    """On the city site, the cities that this person can open."""
    owes_code: bool
    """The password was right, but the second step is still to come. Until then there is no city and no role."""


def is_administrator(request: HttpRequest) -> bool:
    """Whether this person may change things and see personal data. Operators may."""
    return cast(AdminRequest, request).role == Membership.Role.ADMINISTRATOR


def require_sign_in(request: HttpRequest, site: str = "admin") -> HttpResponse | None:
    """The way to the step of signing in that is still missing, and from there back to this page."""
    if not request.user.is_authenticated:
        return redirect_to_login(request.get_full_path(), f"{site}:login")
    if cast(AdminRequest, request).owes_code:
        return redirect_to_login(request.get_full_path(), "account:code")
    return None


def admit_operator(request: HttpRequest, city: Municipality) -> None:
    """Open the city to this operator for the rest of their session."""
    request.session[_ENTERED_CITIES] = list({*request.session.get(_ENTERED_CITIES, ()), str(city.pk)})


def enter_city(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        if "%00" in request.get_full_path():
            raise BadRequest("NUL in the address")
        vars(request).update(city=None, role="", cities=[], owes_code=False)
        if not request.user.is_authenticated:
            return get_response(request)
        return serve(cast(AdminRequest, request))

    def serve(request: AdminRequest) -> HttpResponseBase:
        request.actor = Actor(Channel.ADMIN, str(request.user), request.user.is_superuser)
        if request.user.has_two_factor and not request.user.is_verified():  # type: ignore[attr-defined]
            request.owes_code = True
            return get_response(request)
        if request.user.is_superuser and request.path.startswith(reverse("operator:index")):
            request.role = Membership.Role.ADMINISTRATOR
            with all_cities():
                return get_response(request)
        if address := parse_address(request.path_info):
            roles = _roles_by_city(request)
            request.cities = sorted(roles, key=lambda city: city.name)
            if city := next((city for city in roles if city.slug == address.slug), None):
                request.city, request.role = city, roles[city]
                with addressing(city), timezone.override(city.zone):
                    return get_response(request)
        return get_response(request)

    return middleware


def _roles_by_city(request: AdminRequest) -> dict[Municipality, str]:
    """Read anew for each request, so that a removal or a changed role holds at once."""
    with all_cities():
        memberships = Membership.objects.filter(user=request.user, municipality__is_active=True)
        roles = {member.municipality: member.role for member in memberships.select_related("municipality__plan")}
        if request.user.is_superuser:
            entered = Municipality.objects.filter(pk__in=request.session.get(_ENTERED_CITIES, ()))
            roles |= dict.fromkeys(entered.select_related("plan"), Membership.Role.ADMINISTRATOR)
    return roles
