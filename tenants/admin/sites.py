"""The city site and the operator site. Each shows only the models that are registered with it by name."""

from typing import Any, cast

from django.contrib.admin import AdminSite
from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver
from django.utils.translation import gettext_lazy as _

from tenants.admin.access import AdminRequest, is_administrator
from tenants.admin.dashboard import Dashboard

# These find rows by content type, past the pages' own rules, or only repeat the menu.
_UNUSED = {"autocomplete", "view_on_site", "app_list", "jsi18n"}


class Site(AdminSite):
    index_title = _("Overview")

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.disable_action("delete_selected")
        self.dashboard = Dashboard()

    def has_permission(self, request: HttpRequest) -> bool:
        return bool(cast(AdminRequest, request).role)

    def get_urls(self) -> list[URLPattern | URLResolver]:
        return [url for url in super().get_urls() if getattr(url, "name", None) not in _UNUSED]

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        request.current_app = self.name
        return {
            "has_permission": self.has_permission(request),
            "is_administrator": is_administrator(request),
            "menu": self._menu(request),
        }

    def index(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> TemplateResponse:
        context = {**self.each_context(request), **self.dashboard.context(cast(AdminRequest, request))}
        return TemplateResponse(request, "admin/index.html", {**context, "title": self.index_title})

    def _menu(self, request: HttpRequest) -> list[dict[str, Any]]:
        admins: list[Any] = [admin for admin in self._registry.values() if admin.has_module_permission(request)]
        return [
            {"group": admin.opts.app_config.verbose_name, "label": admin.list_title, "url": admin.list_url()}
            for admin in sorted(admins, key=lambda admin: admin.menu_order)
        ]


city_site = Site("admin")
operator_site = Site("operator")
