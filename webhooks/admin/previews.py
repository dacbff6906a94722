"""What a filter and a template would do, on the city's latest events or a type's example. Nothing is stored or sent.

Personal fields are never loaded here, so no preview can show them or depend on them.
"""

from typing import Any

import msgspec
from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _

from apikeys import payloads
from tenants.admin.forms import add_errors
from tenants.admin.pages import Page
from tenants.admin.products import sold_here
from tenants.models import Municipality
from webhooks.admin.integrators import may_read_type
from webhooks.admin.option_forms import OptionFields
from webhooks.destinations import templates
from webhooks.destinations.interface import Failure, Message
from webhooks.destinations.kind import Readers
from webhooks.destinations.kinds import KINDS
from webhooks.endpoints import filters
from webhooks.events import catalog, fields
from webhooks.events.examples import example_event
from webhooks.models import Event

LATEST = 20


class PreviewForm(OptionFields):
    """Takes what it needs from the entries of an endpoint's form."""

    ordered = max_per_minute = batch_size = None  # type: ignore[assignment]

    def clean_filter(self) -> Any:
        return filters.check_filter(super().clean_filter(), self.patterns)

    def clean_template(self) -> str:
        return templates.check_template(self.cleaned_data["template"])

    @property
    def patterns(self) -> list[str]:
        data: Any = self.data
        return list(data.getlist("events"))

    def clean(self) -> None:
        self.types = [
            known for known in catalog.webhook_types(sold_here()) if catalog.matches(self.patterns, known.name)
        ]
        if not self.types:
            raise forms.ValidationError(_("First tick the events that are to be sent."))


class Preview(Page):
    """A fragment for `preview.js`. It changes nothing, but takes a POST: a template can be long and hold a token."""

    name = "preview"
    for_integrators = True
    title = _("Preview")
    per_object = False
    has_button = False
    administrators_only = True

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect("admin:webhooks_endpoint_add")

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form, context = PreviewForm(request.POST), {}
        if form.is_valid():
            try:
                context = self._preview(form)
            except ValidationError as error:
                add_errors(form, error)
        return render(request, "webhooks/preview.html", {"form": form, **context})

    def _preview(self, form: PreviewForm) -> dict[str, Any]:
        entries, city = self.request.POST, self.request.city
        livemode = entries.get("livemode") != "False"
        names = [known.name for known in form.types]
        readable = [name for name in names if may_read_type(self.request, name, livemode=livemode)]
        wish = entries.get("preview_type", "")
        name = wish if wish in names else _type_of_newest(readable, livemode) or (readable or names)[0]
        recent = _latest(name, livemode, LATEST) if name in readable else []
        events = recent or [example_event(name)]
        filter = form.cleaned_data["filter"]
        passing = [one for one in events if filters.matches(filter, name, payloads.read(one.data))]
        event = (passing or events)[0]
        message = event.message(with_personal=False)
        kind = KINDS.get(entries.get("kind", ""))
        readers = Readers(_language(entries.get("language")), city.name, city.zone)
        return {
            "types": form.types,
            "event": event,
            "is_readable": name in readable,
            "recent": len(recent),
            "passing": len(passing),
            "absent": [] if passing else _absent_fields(filter, events),
            "data": msgspec.json.format(message.data),
            "personal": fields.personal_fields_of(name),
            "message": kind and kind.show and kind.show(message, readers, 1),
            "body": _filled_in(form.cleaned_data["template"], message, city),
        }


def _absent_fields(filter: dict[str, Any], events: list[Event]) -> list[str]:
    """Those that the filter needs and none of the events has. It is a typing error, or a field of another type."""
    data = [payloads.read(event.message(with_personal=False).data) for event in events]
    needed = [name for name, condition in filter.items() if condition != {"exists": False}]
    return [
        name
        for name in needed
        if all(fields.value_at(one, fields.path_of(name) or ()) is fields.MISSING for one in data)
    ]


def _language(chosen: str | None) -> str:
    return chosen if chosen and chosen in dict(settings.LANGUAGES) else settings.LANGUAGE_CODE


def _type_of_newest(names: list[str], livemode: bool) -> str:
    newest = [event for name in names for event in _latest(name, livemode, 1)]
    return max(newest, key=lambda event: event.id).type if newest else ""


def _latest(name: str, livemode: bool, count: int) -> list[Event]:
    """Two queries, because those that have no position in the feed yet are in an index of their own."""
    of_type = Event.objects.filter(type=name, livemode=livemode).defer("personal")
    found = list(of_type.filter(position=None).order_by("-id")[:count])
    in_feed = of_type.filter(position__isnull=False, position__gt=Event.NOT_IN_FEED).order_by("-position")
    return [*found, *in_feed[: count - len(found)]]


def _filled_in(template: str, message: Message, city: Municipality) -> str:
    try:
        return template and msgspec.json.format(templates.render(template, message, city.slug).decode())
    except templates.BodyTooLarge:
        raise ValidationError({"template": Failure.BODY_TOO_LARGE.label}) from None
