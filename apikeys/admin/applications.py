"""One page per integration. Higher apps add to `ApplicationAdmin.panels` and `EndAccess.notices`."""

from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import Count, F, Max, Q, QuerySet
from django.http import HttpRequest
from django.utils import formats, timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django_stubs_ext import StrOrPromise

from apikeys.admin import display
from apikeys.admin.export import Export
from apikeys.admin.forms import ApplicationForm, ReasonForm
from apikeys.admin.ownership import UNCHANGED, OwnedChange, locked_notice, may_change
from apikeys.applications import create_application, end_access, update_application
from apikeys.models import ApiKey, Application
from tenants.admin.access import AdminRequest, controls_sign_in
from tenants.admin.base import CityModelAdmin
from tenants.admin.dashboard import Panel
from tenants.admin.display import badge, relative_time
from tenants.admin.integrators import is_integrator, own_application
from tenants.admin.pages import ChangePage
from tenants.admin.sites import city_site
from tenants.models import Invitation, Membership

_KEYS_SHOWN = 20


class Add(ChangePage):
    name = "add"
    title = _("Add application")
    intro = _("Add one for each vendor's software that you connect. It gets no access until you issue a key.")
    success = _("The application is added. Next, issue its key.")
    tone = "primary"
    per_object = False
    form_class = ApplicationForm

    def perform(self, form: Any) -> Application:
        return create_application(actor=self.request.actor, **form.cleaned_data)


class Edit(OwnedChange):
    name = "edit"
    title = _("Change application")
    button = _("Change")
    submit = _("Save")
    form_class = ApplicationForm

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        for name, field in form.fields.items():
            field.initial = getattr(self.object, name)
        return form

    def perform(self, form: Any) -> None:
        application, values = self.object, form.cleaned_data
        had_agreement = application.has_agreement
        if all(getattr(application, name) == value for name, value in values.items()):
            self.success = UNCHANGED
        update_application(application, actor=self.request.actor, **values)
        if had_agreement and not application.has_agreement:
            self.success = _("Saved. Without a valid agreement, the application gets no personal data from now on.")


def _valid_keys(request: HttpRequest, application: Application) -> dict[str, Any]:
    keys = application.keys.filter(ApiKey.valid()).select_related("usage").order_by("created_at")
    return {"keys": [(key, display.last_use(key)) for key in keys]}


def _integrators(request: HttpRequest, application: Application) -> dict[str, Any]:
    members = Membership.objects.filter(application=application).select_related("user")
    people = sorted({str(one) for one in (*members, *Invitation.objects.filter(application=application))})
    return {"people": people, "are_removed": controls_sign_in(request)}


class EndAccess(OwnedChange):
    name = "end"
    title = _("End all access")
    intro = _("For when a contract ends or a vendor has had a break-in. It holds at once, in live and in test mode.")
    tone = "danger"
    form_class = ReasonForm
    notices: ClassVar[list[Panel]] = [
        Panel("apikeys/keys_to_revoke.html", _valid_keys, 0),
        Panel("apikeys/integrators_to_remove.html", _integrators, 90),
    ]

    def shown_facts(self) -> dict[StrOrPromise, object]:
        return {_("valid keys"): sorted(self.object.keys.filter(ApiKey.valid()).values_list("id", flat=True))}

    def perform(self, form: Any) -> None:
        keep_team = not controls_sign_in(self.request)
        if count := len(end_access(self.object, actor=self.request.actor, keep_team=keep_team, **form.cleaned_data)):
            self.success = ngettext(
                "%(count)d key was revoked. The application has no access any more.",
                "%(count)d keys were revoked. The application has no access any more.",
                count,
            ) % {"count": count}
        else:
            self.success = _("No valid key was left to revoke. The end of access is recorded in the audit log.")


def _keys(request: AdminRequest, application: Application) -> dict[str, Any]:
    keys = application.keys.select_related("usage", "municipality__plan")
    keys = keys.order_by(F("revoked_at").desc(nulls_first=True), "-created_at")
    rows = [
        (key, display.key_status(key), display.scope_labels(key.scopes), display.last_use(key))
        for key in keys[: _KEYS_SHOWN + 1]
    ]
    return {
        "application": application,
        "rows": rows[:_KEYS_SHOWN],
        "has_more": len(rows) > _KEYS_SHOWN,
        "may_change": may_change(request, application),
    }


def _own_keys(request: AdminRequest) -> dict[str, Any]:
    return _keys(request, own_application(request)) if is_integrator(request) else {}


city_site.dashboard.panels.append(Panel("apikeys/own_keys.html", _own_keys, 1, for_integrators=True))


@admin.register(Application, site=city_site)
class ApplicationAdmin(CityModelAdmin[Application]):
    intro = _("An application is one vendor's software that is connected to your city. It owns keys and webhooks.")
    empty_text = _("No application has been added yet.")
    menu_order = 10
    list_display = ["title", "contact_email", "agreement", "valid_keys", "last_activity"]
    search_fields = ["name", "agreement_reference"]
    search_help_text = _("Name or agreement")
    ordering = ["name"]
    fields = ["contact_email", "agreement", "last_activity", "added"]
    personal_fields = ["contact_email"]
    pages = [Add, Export, Edit, EndAccess]
    notices = [locked_notice]
    panels: ClassVar[list[Panel]] = [Panel("apikeys/application_keys.html", _keys, 10)]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Application]:
        valid = Q(keys__in=ApiKey.objects.filter(ApiKey.valid()))
        figures = {"key_count": Count("keys", filter=valid), "used_at": Max("keys__usage__last_used_at")}
        return super().get_queryset(request).annotate(**figures)

    @admin.display(description=_("name"), ordering="name")
    def title(self, application: Application) -> str:
        return format_html("{} {}", application, badge(_("Operator"), "info") if application.is_operator else "")

    @admin.display(description=_("data processing agreement"))
    def agreement(self, application: Application) -> StrOrPromise:
        reference, end = application.agreement_reference, application.agreement_ends_at
        if not end:
            return reference or "–"
        day = {"day": formats.date_format(timezone.localdate(end), "SHORT_DATE_FORMAT")}
        if application.has_agreement:
            return format_html('{} <span class="quiet nowrap">{}</span>', reference, _("until %(day)s") % day)
        return format_html("{} {}", reference, badge(_("Ended on %(day)s") % day, "warning"))

    @admin.display(description=_("valid keys"), ordering="key_count")
    def valid_keys(self, application: Any) -> str:
        return str(application.key_count)

    @admin.display(description=_("last API call"), ordering=F("used_at").asc(nulls_first=True))
    def last_activity(self, application: Any) -> StrOrPromise:
        return relative_time(application.used_at, _("never"))

    @admin.display(description=_("created"))
    def added(self, application: Application) -> StrOrPromise:
        return relative_time(application.created_at)
