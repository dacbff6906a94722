"""Who is asking, and for which city. The middleware holds that city's context for the whole response."""

from typing import cast

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse
from django.utils import timezone

from tenants.audit import Actor, Channel
from tenants.context import all_cities, city_context
from tenants.models import Membership, Municipality, User
from tenants.types import Handler

CHOSEN_CITY = "city"
ENTERED_CITY = "entered_city"


class AdminRequest(HttpRequest):
    """What the middleware adds to a request. On the operator site `city` is None."""

    user: User
    actor: Actor
    city: Municipality
    role: str
    memberships: list[Membership]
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


def choose_city(request: HttpRequest, city_id: object) -> None:
    """Only a wish: it counts while the person is a member there."""
    request.session[CHOSEN_CITY] = str(city_id)
    request.session.pop(ENTERED_CITY, None)


def enter_city(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        if "%00" in request.get_full_path():
            raise BadRequest("NUL in the address")
        vars(request).update(city=None, role="", memberships=[], owes_code=False)
        if not request.user.is_authenticated:
            return get_response(request)
        return serve(cast(AdminRequest, request))

    def serve(request: AdminRequest) -> HttpResponseBase:
        request.actor = Actor(Channel.ADMIN, str(request.user))
        if request.user.has_two_factor and not request.user.is_verified():  # type: ignore[attr-defined]
            request.owes_code = True
            return get_response(request)
        if request.user.is_superuser and request.path.startswith(reverse("operator:index")):
            request.role = Membership.Role.ADMINISTRATOR
            with all_cities():
                return get_response(request)
        if request.path.startswith(reverse("admin:index")) and _find_city(request):
            with city_context(request.city), timezone.override(request.city.zone):
                return get_response(request)
        return get_response(request)

    return middleware


def _find_city(request: AdminRequest) -> bool:
    """Read anew for each request, so that a removal or a changed role holds at once."""
    with all_cities():
        memberships = Membership.objects.filter(user=request.user, municipality__is_active=True)
        request.memberships = list(memberships.select_related("municipality__plan").order_by("municipality__name"))
        if request.user.is_superuser and ENTERED_CITY in request.session:
            request.city = Municipality.objects.select_related("plan").get(pk=request.session[ENTERED_CITY])
            request.role = Membership.Role.ADMINISTRATOR
            return True
    if not request.memberships:
        return False
    chosen = request.session.get(CHOSEN_CITY)
    membership = next((m for m in request.memberships if str(m.municipality_id) == chosen), request.memberships[0])
    request.city, request.role = membership.municipality, membership.role
    return True
