"""The city site and the operator site. Each shows only the models that are registered with it by name."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.contrib.admin import AdminSite
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, include, path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache

from tenants.admin.access import AdminRequest, is_administrator, require_sign_in
from tenants.admin.account import passwords, portal, two_factor
from tenants.admin.addresses import Address, CityResolver, parse_address
from tenants.admin.dashboard import Dashboard
from tenants.admin.integrators import is_integrator
from tenants.context import all_cities
from tenants.models import Municipality


class Site(AdminSite):
    index_title = _("Overview")

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.disable_action("delete_selected")
        self.dashboard = Dashboard()

    def get_urls(self) -> list[URLPattern | URLResolver]:
        """Without Django's autocomplete and shortcut views, which find rows past the pages' own rules."""

        def guarded(view: Callable[..., Any]) -> Any:
            return self.admin_view(view, for_integrators=True)

        return [
            path("", guarded(self.index), name="index"),
            path("login/", passwords.SignIn.as_view(site=self), name="login"),
            path("logout/", portal.SignOut.as_view(next_page=f"/{self.name}/login/"), name="logout"),
            path("password/", guarded(passwords.ChangePassword.as_view(site=self)), name="password_change"),
            path("two-step/", guarded(two_factor.Manage.as_view(site=self)), name="two_factor"),
            path("two-step/setup/", guarded(two_factor.SetUp.as_view(site=self)), name="two_factor_setup"),
            *(
                path(f"{model._meta.app_label}/{model._meta.model_name}/", include(admin.urls))
                for model, admin in self._registry.items()
            ),
        ]

    def has_permission(self, request: HttpRequest) -> bool:
        return bool(cast(AdminRequest, request).role)

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False, *, for_integrators: bool = False) -> Any:
        """Every page passes through here, so none is open to integrators by accident."""

        @never_cache
        @wraps(view)
        def guarded(request: AdminRequest, *args: Any, **kwargs: Any) -> Any:
            request.current_app = self.name
            if detour := require_sign_in(request, self.name) or self._turn_away(request):
                return detour
            if is_integrator(request) and not for_integrators:
                raise PermissionDenied
            return view(request, *args, **kwargs)

        return guarded

    def _turn_away(self, request: AdminRequest) -> HttpResponse | None:
        return None if self.has_permission(request) else render(request, "403.html", status=403)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        request.current_app = self.name
        return {
            "is_administrator": is_administrator(request),
            "is_integrator": is_integrator(request),
            "menu": self._menu(request),
        }

    def index(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> TemplateResponse:
        context = {**self.each_context(request), **self.dashboard.context(cast(AdminRequest, request))}
        return TemplateResponse(request, "admin/index.html", {**context, "title": self.index_title})

    def _menu(self, request: HttpRequest) -> list[dict[str, Any]]:
        admins: list[Any] = [admin for admin in self._registry.values() if admin.has_module_permission(request)]
        return [
            {"group": admin.menu_group, "label": admin.list_title, "url": admin.list_url()}
            for admin in sorted(admins, key=lambda admin: admin.menu_order)
        ]


class CitySite(Site):
    @property
    def resolver(self) -> URLResolver:
        """Takes the place of `path("admin/", site.urls)`."""
        return CityResolver(self.get_urls(), self.name)

    def _turn_away(self, request: AdminRequest) -> HttpResponse | None:
        if not self.has_permission(request):
            return _lead_to_a_city(request)
        if request.visit:  # the second step is up to whoever vouched for them
            return None
        owes_setup = request.city.requires_two_factor and not request.user.has_two_factor
        if owes_setup and getattr(request.resolver_match, "url_name", "") != "two_factor_setup":
            return redirect("admin:two_factor_setup")
        return None


def _lead_to_a_city(request: AdminRequest) -> HttpResponse:
    """The address names no city, or one that is closed to this person. Whether that one exists is not told."""
    slug, page = cast(Address, parse_address(request.get_full_path()))
    choices = [(city, str(Address(city.slug, "" if slug else page))) for city in request.cities]
    if request.user.is_superuser and (slug or not choices):
        with all_cities():
            city = Municipality.objects.filter(slug=slug).first()
        return redirect("operator:tenants_municipality_enter", city.pk) if city else redirect("operator:index")
    if not choices:
        return render(request, "tenants/no_city.html", status=403)
    if len(choices) == 1 and not slug:
        return HttpResponseRedirect(choices[0][1])
    context = {"title": _("Choose a city"), "choices": choices, "is_closed": bool(slug)}
    return render(request, "tenants/choose_city.html", context, status=403 if slug else 200)


city_site = CitySite("admin")
operator_site = Site("operator")
