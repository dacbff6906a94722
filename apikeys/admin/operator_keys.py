"""Operator keys on the operator site. Only the command issues them, so a stolen session cannot leave one behind."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.db.models import F
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apikeys.admin.display import status_badge
from apikeys.admin.forms import ReasonForm
from apikeys.admin.key_pages import Revoke
from apikeys.admin.keys import KeyColumns
from apikeys.operator.keys import revoke_operator_key
from apikeys.operator.models import OperatorKey
from apikeys.reminders import KEY_NOTICE
from tenants.admin.access import AdminRequest
from tenants.admin.base import CityModelAdmin
from tenants.admin.dashboard import Attention
from tenants.admin.display import day_of, relative_time, with_help
from tenants.admin.pages import ChangePage
from tenants.admin.sites import operator_site


class RevokeOperatorKey(ChangePage):
    name = "revoke"
    title, button, intro, success = Revoke.title, Revoke.button, Revoke.intro, Revoke.success
    tone = "danger"
    form_class = ReasonForm

    @classmethod
    def is_available(cls, request: AdminRequest, obj: OperatorKey) -> bool:
        return not obj.revoked_at

    def refusal(self) -> StrOrPromise:
        return _("This key is already revoked, so nothing was changed.") if self.object.revoked_at else ""

    def perform(self, form: Any) -> None:
        revoke_operator_key(self.object, actor=self.request.actor, reason=form.cleaned_data["reason"])


@admin.register(OperatorKey, site=operator_site)
class OperatorKeyAdmin(KeyColumns, CityModelAdmin[OperatorKey]):
    intro = _("With these keys your own backend calls the operator API. Each of them reaches every city.")
    empty_text = _("There is none yet. Issue one with “stadttor issueoperatorkey NAME”.")
    menu_group = _("Operations")
    has_history = False
    list_display = ["key", "holder", "state", "last_used", "end"]
    ordering = [F("revoked_at").desc(nulls_first=True), "-created_at"]
    fields = ["name", "state", "granted", "last_used", "end", "issued", "changes"]
    pages = [RevokeOperatorKey]

    def get_fieldsets(self, request: HttpRequest, obj: OperatorKey | None = None) -> Any:
        [(title, part)] = super().get_fieldsets(request, obj)
        revocation = ["revoked", "revocation_reason"] if obj and obj.revoked_at else []
        return [(title, {"fields": [*part["fields"], *revocation]})]

    @admin.display(description=_("name and scopes"), ordering="name")
    def holder(self, key: OperatorKey) -> str:
        return with_help(key.name, self.granted(key))

    @admin.display(description=_("scopes"))
    def granted(self, key: OperatorKey) -> str:
        return ", ".join(str(OperatorKey.Scope(name).label) for name in key.scopes)

    @admin.display(description=_("status"))
    def state(self, key: OperatorKey) -> str:
        return status_badge(key)

    @admin.display(description=_("last used"), ordering="last_used_at")
    def last_used(self, key: OperatorKey) -> StrOrPromise:
        return relative_time(key.last_used_at, _("never"))

    @admin.display(description=_("changes made with it"))
    def changes(self, key: OperatorKey) -> str:
        url = reverse("operator:tenants_auditentry_changelist")
        return format_html('<a href="{}?q={}">{}</a>', url, key, _("Search the audit log"))


def _expiring_keys(request: AdminRequest) -> Iterator[Attention]:
    keys = OperatorKey.objects.filter(OperatorKey.valid(), expires_at__lt=timezone.now() + KEY_NOTICE)
    for key in keys.order_by("expires_at"):
        text = _("The operator key “%(name)s” expires on %(day)s. Issue a new one, then revoke this one.")
        url = reverse("operator:apikeys_operatorkey_change", args=[key.pk])
        yield Attention(text % {"name": key.name, "day": day_of(key.expires_at)}, url, _("View"))


operator_site.dashboard.attention.append(_expiring_keys)
