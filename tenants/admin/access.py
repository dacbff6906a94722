"""Who is asking, and for which city. The middleware holds that city's context for the whole response."""

from typing import cast

from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse

from tenants.accounts import visits
from tenants.accounts.grants import Grant, grants_of_account
from tenants.admin.addresses import Address, addressing, parse_address
from tenants.audit import Actor, Channel
from tenants.context import all_cities
from tenants.models import Membership, Municipality, User
from tenants.times import shown_in
from tenants.types import Handler

_ENTERED_CITIES = "entered_cities"


class AdminRequest(HttpRequest):
    """What the middleware adds to a request. On the operator site `city` is None."""

    user: User
    """During a visit, a stand-in that has only an address."""
    actor: Actor
    city: Municipality
    role: str
    grant: Grant | None
    """What `city` and `role` come from, on the city site."""
    visit: visits.Visit | None
    """Set if the portal or the city's identity provider let this person in, and not a password."""
    cities: list[Municipality]
    """On the city site, the cities that this person can open."""
    owes_code: bool
    """The password was right, but the second step is still to come. Until then there is no city and no role."""


def is_administrator(request: HttpRequest) -> bool:
    """Whether this person may change things and see personal data. Operators may."""
    return cast(AdminRequest, request).role == Membership.Role.ADMINISTRATOR


def controls_sign_in(request: HttpRequest) -> bool:
    """Whether this person may change who gets into the city, and how. A portal's role must end with its session."""
    visit = cast(AdminRequest, request).visit
    return is_administrator(request) and not (visit and visit.is_by_portal)


def own_membership(request: AdminRequest) -> Membership | None:
    """None for a portal session, and for an operator who only entered the city."""
    if request.visit:
        return request.visit.membership
    return Membership.objects.filter(user=request.user, municipality=request.city).first() if request.city else None


def require_sign_in(request: HttpRequest, site: str = "admin") -> HttpResponse | None:
    """The way to the step of signing in that is still missing, and from there back to this page."""
    if not request.user.is_authenticated:
        return redirect_to_login(request.get_full_path(), f"{site}:login")
    if cast(AdminRequest, request).owes_code:
        return redirect_to_login(request.get_full_path(), "account:code")
    if (grant := cast(AdminRequest, request).grant) and grant.needs_provider:
        return redirect_to_login(request.get_full_path(), reverse("sso:start", args=[grant.city.slug]))
    return None


def stay_signed_in(request: AdminRequest) -> None:
    """After a change of their own that has ended this person's sessions, keep the one in which they made it."""
    user = request.visit.membership.user if request.visit and request.visit.membership else request.user
    user.refresh_from_db(fields=["session_generation"])
    if request.visit:
        visits.outlive(request.session, user.session_generation)
    else:
        update_session_auth_hash(request, user)


def admit_operator(request: HttpRequest, city: Municipality) -> None:
    """Open the city to this operator for the rest of their session."""
    request.session[_ENTERED_CITIES] = list({*request.session.get(_ENTERED_CITIES, ()), str(city.pk)})


def enter_city(get_response: Handler) -> Handler:
    """Grants are read anew for each request, so that a removal or a changed role holds at once."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if "%00" in request.get_full_path():
            raise BadRequest("NUL in the address")
        vars(request).update(city=None, role="", grant=None, visit=None, cities=[], owes_code=False)
        address = parse_address(request.path_info)
        if request.user.is_authenticated:
            return _serve_account(get_response, cast(AdminRequest, request), address)
        if address and address.page != "login/":
            return _serve_visitor(get_response, cast(AdminRequest, request), address)
        return get_response(request)

    return middleware


def _serve_account(get_response: Handler, request: AdminRequest, address: Address | None) -> HttpResponseBase:
    request.actor = Actor(Channel.ADMIN, str(request.user), request.user.is_superuser)
    if request.user.has_two_factor and not request.user.is_verified():  # type: ignore[attr-defined]
        request.owes_code = True
        return get_response(request)
    if request.user.is_superuser and request.path.startswith(reverse("operator:index")):
        request.role = Membership.Role.ADMINISTRATOR
        with all_cities():
            return get_response(request)
    if not address:
        return get_response(request)
    return _serve_city(
        get_response, request, address, grants_of_account(request.user, request.session.get(_ENTERED_CITIES, ()))
    )


def _serve_visitor(get_response: Handler, request: AdminRequest, address: Address) -> HttpResponseBase:
    """Anywhere but on the pages of their one city, a visitor is not signed in."""
    visit = visits.present(request.session)
    if not visit or address.slug not in (None, visit.grant.city.slug):
        return get_response(request)
    request.visit, request.user = visit, cast(User, visits.Visitor(visit.email))
    request.actor = Actor(Channel.ADMIN, visits.actor_name(visit.email, visit.method))
    return _serve_city(get_response, request, address, [visit.grant])


def _serve_city(
    get_response: Handler, request: AdminRequest, address: Address, grants: list[Grant]
) -> HttpResponseBase:
    request.cities = [grant.city for grant in grants]
    request.grant = grant = next((grant for grant in grants if grant.city.slug == address.slug), None)
    if not grant or grant.needs_provider:
        return get_response(request)
    request.city, request.role = grant.city, grant.role
    with addressing(grant.city), shown_in(grant.city.zone):
        return get_response(request)
