"""Mail that has not gone out. Its text may hold a personal link, and is shown to nobody."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.http import HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from tenants.admin.access import AdminRequest, is_administrator
from tenants.admin.base import CityModelAdmin
from tenants.admin.dashboard import Attention
from tenants.admin.display import relative_time
from tenants.admin.pages import ChangePage
from tenants.admin.sites import city_site, operator_site
from tenants.models import QueuedMail


@admin.register(QueuedMail, site=city_site)
class MailAdmin(CityModelAdmin[QueuedMail]):
    intro = _("These go out by themselves once a mail server takes them. If they stay here, tell your operator.")
    empty_text = _("No e-mail is waiting.")
    administrators_only = True
    in_menu = has_history = False
    list_display = ["subject", "recipient", "written"]
    ordering = ["-id"]
    sortable_by = ()

    @admin.display(description=_("written"))
    def written(self, mail: QueuedMail) -> StrOrPromise:
        return relative_time(mail.created_at)


class Discard(ChangePage):
    name = "discard"
    title = _("Discard e-mail")
    intro = _("It will never be sent.")
    success = _("The e-mail is discarded.")
    tone = "danger"

    def perform(self, form: Any) -> HttpResponse:
        self.object.delete()
        return self.back_to_list()


@admin.register(QueuedMail, site=operator_site)
class OperatorMailAdmin(MailAdmin):
    intro = _("These go out by themselves once the mail server in EMAIL_URL takes them.")
    in_menu = True
    menu_group = _("Operations")
    menu_order = 92
    list_display = [*MailAdmin.list_display, "municipality", "last_error"]
    list_select_related = ["municipality"]
    pages = [Discard]


def waiting_mail(request: AdminRequest) -> Iterator[Attention]:
    if settings.STADTTOR_SENDS_MAIL:
        stuck = QueuedMail.objects.exclude(last_error="")
        text = _("E-mails are waiting, because the mail server did not take them.")
    else:
        stuck = QueuedMail.objects.all()
        text = _("E-mails are waiting, because no mail server is set up.")
    if is_administrator(request) and stuck.exists():
        url = reverse("admin:tenants_queuedmail_changelist", current_app=request.current_app)
        yield Attention(text, url, _("Show e-mails"))


for _site in (city_site, operator_site):
    _site.dashboard.attention.append(waiting_mail)
