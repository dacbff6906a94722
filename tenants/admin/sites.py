"""The city site and the operator site. Each shows only the models that are registered with it by name."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.contrib.admin import AdminSite
from django.contrib.auth.views import LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, include, path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache

from tenants.admin.access import AdminRequest, is_administrator, require_sign_in
from tenants.admin.account import passwords, two_factor
from tenants.admin.dashboard import Dashboard


class Site(AdminSite):
    index_title = _("Overview")

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.disable_action("delete_selected")
        self.dashboard = Dashboard()

    def get_urls(self) -> list[URLPattern | URLResolver]:
        """Without Django's autocomplete and shortcut views, which find rows past the pages' own rules."""
        guarded = self.admin_view
        return [
            path("", guarded(self.index), name="index"),
            path("login/", passwords.SignIn.as_view(site=self), name="login"),
            path("logout/", LogoutView.as_view(next_page=f"{self.name}:login"), name="logout"),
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

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        @never_cache
        @wraps(view)
        def guarded(request: AdminRequest, *args: Any, **kwargs: Any) -> Any:
            request.current_app = self.name
            return require_sign_in(request, self.name) or self._turn_away(request) or view(request, *args, **kwargs)

        return guarded

    def _turn_away(self, request: AdminRequest) -> HttpResponse | None:
        if not self.has_permission(request):
            if request.user.is_superuser:  # who has entered no city yet
                return redirect("operator:index")
            return render(request, "403.html" if self is operator_site else "tenants/no_city.html", status=403)
        owes_setup = request.city and request.city.requires_two_factor and not request.user.has_two_factor
        if owes_setup and getattr(request.resolver_match, "url_name", "") != "two_factor_setup":
            return redirect("admin:two_factor_setup")
        return None

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        request.current_app = self.name
        return {"is_administrator": is_administrator(request), "menu": self._menu(request)}

    def index(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> TemplateResponse:
        context = {**self.each_context(request), **self.dashboard.context(cast(AdminRequest, request))}
        return TemplateResponse(request, "admin/index.html", {**context, "title": self.index_title})

    def _menu(self, request: HttpRequest) -> list[dict[str, Any]]:
        admins: list[Any] = [admin for admin in self._registry.values() if admin.has_module_permission(request)]
        return [
            {"group": admin.menu_group, "label": admin.list_title, "url": admin.list_url()}
            for admin in sorted(admins, key=lambda admin: admin.menu_order)
        ]


city_site = Site("admin")
operator_site = Site("operator")
