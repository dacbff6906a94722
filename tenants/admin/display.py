"""Small pieces of HTML for columns and fields. Templates get them with `{% load stadttor %}`."""

from datetime import datetime, timedelta
from typing import Any, Literal

from django.contrib.admin.utils import quote
from django.db import models
from django.urls import reverse
from django.utils import formats, timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.timesince import timesince, timeuntil
from django.utils.translation import get_language, npgettext_lazy
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from tenants.admin.addresses import Address
from tenants.isolation import context_of
from tenants.models import Municipality

Tone = Literal["good", "warning", "bad", "info", "neutral"]

# Django's own words are in the nominative; German needs the dative after "vor" and "in".
_UNITS: Any = {
    "year": npgettext_lazy("ago or in", "%(num)d year", "%(num)d years", "num"),
    "month": npgettext_lazy("ago or in", "%(num)d month", "%(num)d months", "num"),
    "week": npgettext_lazy("ago or in", "%(num)d week", "%(num)d weeks", "num"),
    "day": npgettext_lazy("ago or in", "%(num)d day", "%(num)d days", "num"),
    "hour": npgettext_lazy("ago or in", "%(num)d hour", "%(num)d hours", "num"),
    "minute": npgettext_lazy("ago or in", "%(num)d minute", "%(num)d minutes", "num"),
}


def badge(text: StrOrPromise, tone: Tone = "neutral") -> SafeString:
    return format_html('<span class="badge {}">{}</span>', tone, text)


def with_help(text: object, below: object) -> str:
    """Two lines, for a choice or a cell."""
    return format_html('{}<span class="help">{}</span>', text, below)


def admin_url(obj: models.Model, page: str = "change") -> str:
    """The address of a row's page on the city site."""
    with context_of(obj):
        return reverse(f"admin:{obj._meta.app_label}_{obj._meta.model_name}_{page}", args=[quote(str(obj.pk))])


def city_url(city: Municipality) -> str:
    """The address of a city's overview."""
    return str(Address(city.slug))


def link(obj: models.Model) -> SafeString:
    return format_html('<a href="{}">{}</a>', admin_url(obj), obj)


def exact_time(moment: datetime) -> str:
    local = timezone.localtime(moment)
    text = formats.date_format(local, "d.m.Y, H:i:s" if get_language() == "de" else "j M Y, H:i:s")
    return f"{text} UTC" if local.tzname() == "UTC" else text  # as on the operator site


def day_of(moment: datetime | None) -> str:
    return formats.date_format(timezone.localdate(moment), None if get_language() == "de" else "j M Y")


def relative_time(moment: datetime | None, never: StrOrPromise = "–") -> StrOrPromise:
    """Such as "3 days ago" or "in 2 hours", with the exact time on hover."""
    if moment is None:
        return never
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact_time(moment), _words(moment)
    )


def _words(moment: datetime) -> str:
    age = timezone.now() - moment
    if abs(age) < timedelta(minutes=1):
        return _("just now") if age >= timedelta() else _("in a moment")
    if age > timedelta():
        return _("%(duration)s ago") % {"duration": timesince(moment, time_strings=_UNITS, depth=1)}
    return _("in %(duration)s") % {"duration": timeuntil(moment, time_strings=_UNITS, depth=1)}
