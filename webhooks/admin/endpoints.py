"""The list of endpoints and an endpoint's page."""

from typing import Any, cast

from django.contrib import admin
from django.db.models import F, QuerySet
from django.http import Http404, HttpRequest
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apikeys.admin.display import scope_list
from apikeys.admin.ownership import locked_notice, may_change
from tenants.admin.access import AdminRequest
from tenants.admin.base import CityModelAdmin
from tenants.admin.dashboard import Panel
from tenants.admin.display import link, relative_time
from tenants.admin.lists import UncountedList
from tenants.admin.sites import city_site
from tenants.ids import parse_public_id
from webhooks.admin import display, endpoint_pages, endpoint_panels, missed_pages, option_panels, people_pages
from webhooks.admin.calculator import Calculator
from webhooks.admin.previews import Preview
from webhooks.destinations.kinds import WEBHOOK
from webhooks.models import ENDPOINT_PREFIX, Endpoint


class EndpointList(UncountedList):
    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        self.result_list = display.with_access(self.result_list)


@admin.register(Endpoint, site=city_site)
class EndpointAdmin(CityModelAdmin[Endpoint]):
    list_title = _("Endpoints")
    intro = _("A webhook tells a vendor's software at once that something has happened. It is sent to an endpoint.")
    empty_text = _("No endpoint has been added yet.")
    menu_order = 20
    list_display = ["title", "server", "owner", "livemode", "standing", "last_success"]
    list_filter = ["application", "livemode"]
    search_fields = ["description", "application__name"]
    search_help_text = _("Description, application, server or id (we_…)")
    ordering = ["-id"]
    application_field = "application"
    integrator_fields = [
        *("title", "server", "livemode", "standing", "last_success", "description"),
        *("whole_address", "subscribed", "max_scopes", "profile", "identifier"),
    ]
    pages = [
        endpoint_pages.Add,
        people_pages.AddForPeople,
        Calculator,
        Preview,
        endpoint_pages.Enable,
        endpoint_pages.Edit,
        missed_pages.Recover,
        missed_pages.Dismiss,
        endpoint_pages.Disable,
        endpoint_pages.Delete,
        endpoint_pages.Test,
        endpoint_pages.Check,
        endpoint_pages.RotateSecret,
        endpoint_pages.EndOverlap,
        endpoint_pages.Headers,
        people_pages.AskAgain,
    ]
    notices = [locked_notice, Panel("webhooks/endpoint_standing.html", endpoint_panels.standing, for_integrators=True)]
    panels = [
        Panel("webhooks/endpoint_options.html", option_panels.options, for_integrators=True),
        Panel("webhooks/trials.html", endpoint_panels.trials, for_integrators=True),
        Panel("webhooks/endpoint_deliveries.html", endpoint_panels.latest_deliveries, for_integrators=True),
        Panel("webhooks/credentials.html", endpoint_panels.credentials, for_integrators=True),
        Panel("webhooks/sender_addresses.html", endpoint_panels.sender_addresses, for_integrators=True),
    ]

    class Media:
        js = ["webhooks/refresh.js"]
        css = {"all": ["webhooks/admin.css"]}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Endpoint]:
        return Endpoint.existing().select_related("application", "state")

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[EndpointList]:
        return EndpointList

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Endpoint], search_term: str) -> Any:
        """Of the URL, only the server counts. A search in the rest would let a viewer guess a token."""
        found, _may_repeat = super().get_search_results(request, queryset, search_term)
        if text := search_term.strip():
            endpoints = queryset.select_related(None).only("url", "kind")
            ids = [one.id for one in endpoints if text.lower().rstrip("/") in one.origin]
            found |= queryset.filter(id__in=[one for one in (*ids, parse_public_id(ENDPOINT_PREFIX, text)) if one])
        return found, False

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Endpoint:
        for endpoint in display.with_access([super().get_object(request, object_id)]):
            return cast(Endpoint, endpoint)
        raise Http404

    def get_fieldsets(self, request: HttpRequest, obj: Endpoint | None = None) -> Any:
        """Only those who may change the URL see all of it, since it may hold a token."""
        kind = (obj or Endpoint()).destination_kind
        address = "whole_address" if may_change(cast(AdminRequest, request), obj) else "address"
        scopes = ["max_scopes"] if obj and obj.application_id else []
        names = [
            *([] if kind is WEBHOOK else ["kind_label"]),
            address,
            "standing",
            "last_success",
            "owner",
            "livemode",
            "subscribed",
            *scopes,
            *(name for name in ("profile", "language") if name in kind.options),
            "identifier",
        ]
        return [(None, {"fields": self.permitted(request, names)})]

    @admin.display(description=_("endpoint"), ordering="description")
    def title(self, endpoint: Endpoint) -> str:
        return str(endpoint)

    @admin.display(description=_("server"))
    def server(self, endpoint: Endpoint) -> str:
        return endpoint.origin.rpartition("//")[2]

    @admin.display(description=_("kind"))
    def kind_label(self, endpoint: Endpoint) -> StrOrPromise:
        return endpoint.destination_kind.label

    @admin.display(description=_("address"))
    def whole_address(self, endpoint: Endpoint) -> str:
        return endpoint.url

    @admin.display(description=_("address"))
    def address(self, endpoint: Endpoint) -> str:
        return f"{endpoint.origin}/…" if "//" in endpoint.origin else endpoint.origin

    @admin.display(description=_("application"), ordering="application__name")
    def owner(self, endpoint: Endpoint) -> StrOrPromise:
        return link(endpoint.application) if endpoint.application else _("the city's own")

    @admin.display(description=_("status"))
    def standing(self, endpoint: Endpoint) -> str:
        return display.endpoint_status(endpoint)

    @admin.display(description=_("last delivered"), ordering=F("state__last_success_at").asc(nulls_first=True))
    def last_success(self, endpoint: Endpoint) -> StrOrPromise:
        return relative_time(endpoint.state.last_success_at, _("never"))

    @admin.display(description=_("events"))
    def subscribed(self, endpoint: Endpoint) -> str:
        items = ([display.pattern_label(pattern)] for pattern in endpoint.events)
        return format_html("<ul>{}</ul>", format_html_join("", "<li>{}</li>", items))

    @admin.display(description=_("may receive at most"))
    def max_scopes(self, endpoint: Any) -> str:
        return scope_list(endpoint.scopes, endpoint.access.granted)

    @admin.display(description=_("endpoint id"))
    def identifier(self, endpoint: Endpoint) -> str:
        return format_html("<code>{}</code>", endpoint.public_id)
