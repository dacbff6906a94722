"""Checking an endpoint's filter, order, rate, batch size and template, alone and together."""

from collections.abc import Callable
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from webhooks.destinations.http.profiles import PROFILES
from webhooks.destinations.templates import check_template
from webhooks.endpoints import filters
from webhooks.endpoints.checking import check_each
from webhooks.models import Endpoint

MAX_BATCH_SIZE = 500
MAX_PER_MINUTE = 1_000_000


def clean(endpoint: Endpoint, before: Endpoint | None = None) -> None:
    """Bring the options into the form in which they are stored, or refuse them.

    A filter that stays as it is passes, even if a catalogue has since made one of its fields personal.
    """
    checks: dict[str, Callable[[Any], Any]] = {
        "max_per_minute": lambda value: None if value is None else _from_one_to(MAX_PER_MINUTE, value),
        "batch_size": lambda value: _from_one_to(MAX_BATCH_SIZE, value),
        "template": check_template,
    }
    if before and filters.are_alike(endpoint.filter, before.filter) and set(endpoint.events) == set(before.events):
        endpoint.filter = before.filter
    else:
        checks["filter"] = lambda value: filters.check_filter(value, endpoint.events)
    for name, value in check_each({name: getattr(endpoint, name) for name in checks}, checks).items():
        setattr(endpoint, name, value)
    _check_combination(endpoint)


def _from_one_to(most: int, value: Any) -> int:
    if type(value) is not int or not 1 <= value <= most:
        raise ValidationError(_("Must be a whole number from 1 to %(n)d.") % {"n": most})
    return value


def _check_combination(endpoint: Endpoint) -> None:
    if endpoint.batch_size == 1:
        return
    if endpoint.template:
        raise ValidationError({"batch_size": _("A template shapes one event, so it cannot be used with batches.")})
    if (profile := PROFILES.get(endpoint.profile)) and not profile.bodies_have_ids:
        message = _("The profile “%(name)s” cannot be used with batches: its bodies have no id to tell a repeat by.")
        raise ValidationError({"batch_size": message % {"name": endpoint.profile}})
