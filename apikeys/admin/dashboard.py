"""What the dashboard says about keys and agreements."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Coalesce
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apikeys import reminders, scopes
from apikeys.admin.ownership import OPERATOR_ROTATES
from apikeys.models import ApiKey, Application
from tenants.admin.access import AdminRequest, is_administrator
from tenants.admin.dashboard import Attention, Step
from tenants.admin.display import admin_url, day_of
from tenants.admin.integrators import for_integrators, is_integrator, own_application
from tenants.admin.sites import city_site

UNUSED_AFTER = timedelta(days=90)
_URGENT_WITHIN = timedelta(days=3)

needed_keys: list[Callable[[Sequence[ApiKey]], Iterable[str]]] = []
"""Higher apps name those of the given keys that something depends on, although they make no calls."""


def offer_fix(request: AdminRequest, text: str, obj: Any, page: str, fix: str, urgent: bool = False) -> Attention:
    """Leads an administrator to the fix, and anyone else to the object."""
    if is_administrator(request):
        return Attention(text, admin_url(obj, page), fix, urgent)
    return Attention(text, admin_url(obj), _("View"), urgent)


def _of_reader(request: AdminRequest, keys: QuerySet[ApiKey]) -> QuerySet[ApiKey]:
    if is_integrator(request):
        return keys.filter(application=own_application(request))
    return keys.filter(application__is_operator=False)


def _is_close(end: datetime | None) -> bool:
    return end is not None and end < timezone.now() + _URGENT_WITHIN


@for_integrators
def _expiring_keys(request: AdminRequest) -> Iterator[Attention]:
    keys = _of_reader(request, reminders.expiring_keys()).select_related("application")
    for key in keys.annotate(has_successor=reminders.has_valid_successor()).order_by("expires_at"):
        text = _("The key %(key)s of “%(application)s” expires on %(day)s.")
        text %= {"key": key, "application": key.application, "day": day_of(key.expires_at)}
        if key.has_successor:
            page, fix = "change", _("Finish the rotation")
        elif key.publishing_scopes and not request.actor.is_operator:
            page, fix, text = "change", _("View"), f"{text} {OPERATOR_ROTATES}"
        else:
            page, fix = "rotate", _("Rotate key")
        yield offer_fix(request, text, key, page, fix, _is_close(key.expires_at))


@for_integrators
def _lost_api(request: AdminRequest) -> Iterator[Attention]:
    if request.city.has_api:
        return
    if count := _of_reader(request, ApiKey.objects.filter(ApiKey.valid())).count():
        text = ngettext(
            "Your plan does not include the API, so %(count)d key is refused. Ask the operator.",
            "Your plan does not include the API, so %(count)d keys are refused. Ask the operator.",
            count,
        )
        yield Attention(text % {"count": count}, reverse("admin:apikeys_apikey_changelist"), _("View"), urgent=True)


def _unused_keys(request: AdminRequest) -> Iterator[Attention]:
    valid = ApiKey.objects.filter(ApiKey.valid(), application__is_operator=False).select_related("application")
    dated = valid.alias(idle_since=Coalesce("usage__last_used_at", "created_at"))
    idle = list(dated.filter(idle_since__lt=timezone.now() - UNUSED_AFTER).order_by("idle_since"))
    needed = {key_id for find in needed_keys for key_id in find(idle)}
    for key in idle:
        if key.id not in needed:
            text = _("The key %(key)s of “%(application)s” has not been used for more than 90 days.")
            yield offer_fix(request, text % {"key": key, "application": key.application}, key, "revoke", _("Revoke"))


def _ending_agreements(request: AdminRequest) -> Iterator[Attention]:
    for application in reminders.ending_agreements().filter(is_operator=False):
        text = _("The data processing agreement of “%(application)s” ends on %(day)s.")
        text %= {"application": application, "day": day_of(application.agreement_ends_at)}
        yield offer_fix(
            request, text, application, "edit", _("Enter a new date"), _is_close(application.agreement_ends_at)
        )


def _ended_agreements(request: AdminRequest) -> Iterator[Attention]:
    """Only while a key still has a scope that needs one."""
    ended = Q(application__agreement_ends_at__lte=timezone.now(), application__is_operator=False)
    keys = ApiKey.objects.filter(ApiKey.valid(), ended).select_related("application").order_by("application")
    for application in dict.fromkeys(key.application for key in keys if scopes.any_personal(key.scopes)):
        text = _("“%(application)s” gets no personal data any more, because its agreement has ended.")
        yield offer_fix(request, text % {"application": application}, application, "edit", _("Enter a new date"))


def _first_steps(request: AdminRequest) -> Iterator[Step]:
    counts = Application.objects.filter(is_operator=False).aggregate(
        added=Count("id"), issued=Count("keys"), used=Count("keys__usage__last_used_at")
    )
    yield Step(
        _("Add an application"),
        _("One for each vendor's software that you want to connect."),
        reverse("admin:apikeys_application_add"),
        done=bool(counts["added"]),
        order=10,
    )
    yield Step(
        _("Issue a key"),
        _("Choose what the application may do, and hand the key to the vendor."),
        reverse("admin:apikeys_apikey_add"),
        done=bool(counts["issued"]),
        order=11,
    )
    yield Step(
        _("See the key in use"),
        _("As soon as the vendor calls the API, the list shows it under “Last used”."),
        reverse("admin:apikeys_apikey_changelist"),
        done=bool(counts["used"]),
        order=12,
    )


city_site.dashboard.attention += [_lost_api, _expiring_keys, _ending_agreements, _ended_agreements, _unused_keys]
city_site.dashboard.first_steps.append(_first_steps)
