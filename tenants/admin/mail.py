"""Mail that has not gone out. Its text may hold a personal link, and is shown to nobody."""

from collections.abc import Iterator
from typing import Any, ClassVar

from django.conf import settings
from django.contrib import admin
from django.http import HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django_stubs_ext import StrOrPromise

from tenants.admin.access import AdminRequest, is_administrator
from tenants.admin.base import CityModelAdmin
from tenants.admin.dashboard import Attention
from tenants.admin.display import badge, relative_time
from tenants.admin.pages import ChangePage, Page
from tenants.admin.sites import city_site, operator_site
from tenants.errors import Conflict
from tenants.mail import try_again
from tenants.models import QueuedMail


def state_of(mail: QueuedMail) -> str:
    if mail.is_refused:
        return badge(_("Refused by the mail server"), "bad")
    if not settings.STADTTOR_SENDS_MAIL:
        return badge(_("Waits for a mail server to be set up"), "warning")
    return badge(_("Not taken yet; is tried again"), "warning") if mail.last_error else badge(_("About to be sent"))


class TryAgain(ChangePage):
    name = "retry"
    title = _("Try again")
    intro = _("This helps only if the cause of the refusal is gone, such as a full mailbox.")
    success = _("The e-mail is waiting to be sent again.")

    @classmethod
    def is_available(cls, request: AdminRequest, obj: QueuedMail) -> bool:
        return obj.is_refused

    def perform(self, form: Any) -> HttpResponse:
        try_again(self.object)
        return self.back_to_list()


class Discard(ChangePage):
    name = "discard"
    title = _("Discard e-mail")
    intro = _("It will not be tried again.")
    success = _("The e-mail is discarded.")
    tone = "danger"

    def perform(self, form: Any) -> HttpResponse:
        if not self.object.delete()[0]:
            raise Conflict(_("This e-mail is no longer waiting. It may have just been sent."))
        return self.back_to_list()


class DiscardRefused(Discard):
    """A city cannot keep a vendor from being warned, but it can clear away what will not be sent anyway."""

    @classmethod
    def is_available(cls, request: AdminRequest, obj: QueuedMail) -> bool:
        return obj.is_refused


@admin.register(QueuedMail, site=city_site)
class MailAdmin(CityModelAdmin[QueuedMail]):
    intro = _(
        "A refused e-mail is not tried again by itself: check its address, then discard it. "
        "The others go out once a mail server takes them. If they stay here, tell your operator."
    )
    empty_text = _("No e-mail is waiting.")
    administrators_only = True
    in_menu = has_history = False
    list_display = ["subject", "recipient", "written", "state"]
    ordering = ["-id"]
    sortable_by = ()
    pages: ClassVar[list[type[Page]]] = [TryAgain, DiscardRefused]

    @admin.display(description=_("written"))
    def written(self, mail: QueuedMail) -> StrOrPromise:
        return relative_time(mail.created_at)

    @admin.display(description=_("status"))
    def state(self, mail: QueuedMail) -> str:
        return state_of(mail)


@admin.register(QueuedMail, site=operator_site)
class OperatorMailAdmin(MailAdmin):
    intro = _(
        "A refused e-mail is not tried again by itself. The others go out once the mail server in EMAIL_URL takes them."
    )
    in_menu = True
    menu_group = _("Operations")
    menu_order = 92
    list_display = [*MailAdmin.list_display, "municipality", "last_error"]
    list_select_related = ["municipality"]
    pages = [TryAgain, Discard]


def unsent_mail(request: AdminRequest) -> Iterator[Attention]:
    if not is_administrator(request):
        return
    url = reverse("admin:tenants_queuedmail_changelist", current_app=request.current_app)
    if count := QueuedMail.objects.filter(is_refused=True).count():
        refused = ngettext(
            "The mail server refused %(count)d e-mail.", "The mail server refused %(count)d e-mails.", count
        )
        yield Attention(refused % {"count": count}, url, _("Show e-mails"))
    waiting = QueuedMail.objects.filter(is_refused=False)
    if settings.STADTTOR_SENDS_MAIL:
        waiting = waiting.exclude(last_error="")
        text = _("E-mails are waiting, because the mail server did not take them.")
    else:
        text = _("E-mails are waiting, because no mail server is set up.")
    if waiting.exists():
        yield Attention(text, url, _("Show e-mails"))


for _site in (city_site, operator_site):
    _site.dashboard.attention.append(unsent_mail)
