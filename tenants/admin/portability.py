"""The download of a city's data, and the operator's list of deleted cities."""

from typing import Any

from django.contrib import admin
from django.http import StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _

from tenants.admin.base import CityModelAdmin
from tenants.admin.cities import SettingsAdmin
from tenants.admin.operator import CityAdmin
from tenants.admin.pages import ChangePage
from tenants.admin.sites import operator_site
from tenants.models import DeletedCity
from tenants.portability.exporting import export_city


class DownloadData(ChangePage):
    name = "download"
    title = _("Download all data")
    intro = _(
        "You get a zip file with everything that is stored for this city, but no keys, secrets or passwords. "
        "It holds personal data in plain text, so keep it safe. The download is noted in the audit log."
    )
    submit = _("Download")

    def perform(self, form: Any) -> StreamingHttpResponse:
        name = f"{self.object.slug}-{timezone.localdate()}.zip"
        return StreamingHttpResponse(
            export_city(self.object, with_secrets=False, actor=self.request.actor),
            content_type="application/zip",
            headers={"Content-Disposition": str(content_disposition_header(True, name))},
        )


SettingsAdmin.pages.append(DownloadData)


@admin.register(DeletedCity, site=operator_site)
class DeletedCityAdmin(CityModelAdmin[DeletedCity]):
    menu_group = CityAdmin.menu_group
    menu_order = 19
    has_history = False
    empty_text = _("No city has been deleted. The command “stadttor deletecity” does that.")
    list_display = ["name", "slug", "city_id", "deleted_by", "started_at", "finished_at"]
