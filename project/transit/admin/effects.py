"""Pages whose change can affect bookings: they say so afterwards, or name the bookings first."""

from typing import Any

from django.contrib import messages
from django.db import models
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from project.transit.bookings import review
from tenants.admin.pages import ChangePage

LISTED = 100


def listed(preview: review.Preview) -> dict[str, Any]:
    """What `affected_bookings.html` shows."""
    return {"affected": preview.effects[:LISTED], "affected_count": len(preview.effects), "expected": preview.digest}


class ReportsFlagged(ChangePage):
    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        with review.collecting_effects() as effects:
            response: HttpResponse = super().post(request, *args, **kwargs)
        if effects and isinstance(response, HttpResponseRedirect):
            text = ngettext(
                "This affects %d booking, which is now flagged. Please tell the passenger.",
                "This affects %d bookings, which are now flagged. Please tell the passengers.",
                len(effects),
            )
            url = f"{reverse('admin:transit_booking_changelist')}?show=flagged"
            messages.warning(
                request, format_html('{} <a href="{}">{}</a>', text % len(effects), url, _("Show bookings"))
            )
        return response


class ShowsEffects(ReportsFlagged):
    """The change is made only if it affects just the bookings that the page named. Otherwise the page names them."""

    template_name = "transit/effects_page.html"
    _found: review.Preview | None = None

    def change(self, form: Any) -> models.Model | HttpResponse | None:
        """Like `perform`. Pass `self.expected` on to the review."""
        raise NotImplementedError

    def preview(self) -> review.Preview | None:
        """The effects, if they are known before anything is entered."""
        return None

    @property
    def expected(self) -> str | None:
        return self.request.POST.get("expected")

    def perform(self, form: Any) -> Any:
        try:
            return self.change(form)
        except review.UnexpectedEffects as refusal:
            self._found = refusal.preview
            if self.object:
                self.object = self.admin.get_object(self.request, str(self.object.pk))  # as before the attempt
            raise

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        preview = self._found or self.preview()
        return super().get_context_data(**(listed(preview) if preview else {}), **kwargs)
