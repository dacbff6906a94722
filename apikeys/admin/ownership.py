"""The operator's own application, with all that belongs to it, is read-only to city staff."""

from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apikeys.models import ApiKey, Application
from tenants.admin.access import AdminRequest, is_administrator
from tenants.admin.dashboard import Panel
from tenants.admin.integrators import is_integrator, own_application
from tenants.admin.pages import ChangePage

READ_ONLY = _("This belongs to the operator's own application. Only the operator can change it.")

OPERATOR_ROTATES = _("This key publishes events in the operator's name, so only the operator can rotate it.")
UNCHANGED = _("Nothing was changed, since the entries are the same as before.")


def _owner(obj: Any) -> Application | None:
    return obj if isinstance(obj, Application) else getattr(obj, "application", None)


def is_locked(request: AdminRequest, obj: Any) -> bool:
    """`obj` is an application, or has one."""
    owner = _owner(obj)
    return bool(owner and owner.is_operator and not request.user.is_superuser)


def may_change(request: AdminRequest, obj: Any) -> bool:
    """An integrator may change only what has a page that is open to them, so ask `is_administrator` for the rest."""
    is_own = is_integrator(request) and _owner(obj) == own_application(request)
    return (is_administrator(request) or is_own) and not is_locked(request, obj)


def may_rotate(request: AdminRequest, key: ApiKey) -> bool:
    may_issue = is_administrator(request) and not is_locked(request, key)
    return may_issue and (request.actor.is_operator or not key.publishing_scopes)


def changeable_applications(request: AdminRequest) -> QuerySet[Application]:
    if is_integrator(request):
        return Application.objects.filter(pk=own_application(request).pk)
    return Application.objects.all() if request.user.is_superuser else Application.objects.filter(is_operator=False)


class OwnedChange(ChangePage):
    """A change to an application or to something of it."""

    @classmethod
    def applies_to(cls, obj: Any) -> bool:
        return True

    @classmethod
    def is_available(cls, request: AdminRequest, obj: Any) -> bool:
        return not is_locked(request, obj) and cls.applies_to(obj)

    def refusal(self) -> StrOrPromise:
        if is_locked(self.request, self.object):
            return READ_ONLY
        general = super().refusal()
        return general and (self.why_not() or general)

    def why_not(self) -> StrOrPromise:
        """Tells more exactly why the page is not available."""
        return ""


class OwnedAddition(ChangePage):
    """Adds something to the application in the form's field of that name, which a link may preselect."""

    name = "add"
    tone = "primary"
    per_object = False

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        field = form.fields["application"]
        field.queryset, field.initial = changeable_applications(self.request), self.request.GET.get("application")
        if is_integrator(self.request):
            field.required, field.empty_label, field.initial = True, None, own_application(self.request).pk
        return form


locked_notice = Panel("apikeys/note.html", lambda request, obj: {"text": is_locked(request, obj) and READ_ONLY}, 0)
