from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apikeys.access_history import periods
from tenants.admin.pages import Page
from tenants.spreadsheets import csv_response

_HEADER = [
    _("Kind"),
    _("Application"),
    _("Identifier"),
    _("Mode"),
    _("Scopes"),
    _("Details"),
    _("From"),
    _("Until"),
    _("Granted by"),
    _("Ended or changed by"),
    _("Reason"),
]


class Export(Page):
    name = "export"
    title = _("Export access history")
    per_object = False

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        name = _("access-%(city)s-%(day)s.csv") % {"city": self.request.city.slug, "day": timezone.localdate()}
        return csv_response(name, _HEADER, periods())
