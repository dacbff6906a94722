"""Uploading a feed, and deciding on it."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import Http404, HttpRequest, JsonResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from project.transit.admin.effects import ShowsEffects, listed
from project.transit.admin.parts import current
from project.transit.bookings import review
from project.transit.gtfs import uploads
from project.transit.gtfs.archive import MAX_ZIPPED
from project.transit.gtfs.exports import current_export, download
from project.transit.models import FeedUpload, Timetable, Trip
from project.transit.timetable.calendars import period
from project.transit.timetable.comparison import COMPARED, reused_lines
from project.transit.timetable.versions import current_timetable
from tenants.admin.access import AdminRequest
from tenants.admin.base import CityModelAdmin
from tenants.admin.dashboard import Panel
from tenants.admin.display import Tone, badge
from tenants.admin.pages import ChangePage, Page
from tenants.admin.sites import city_site

Status = FeedUpload.Status

_TONES: dict[str, Tone] = {Status.READY: "warning", Status.FAILED: "bad", Status.APPLIED: "good"}


class UploadForm(forms.Form):
    feed = forms.FileField(
        label=_("GTFS file"),
        max_length=255,
        help_text=_("A zip file of up to 200 MB. Your transport association or bus company can provide it."),
        widget=forms.FileInput(
            {
                "accept": ".zip",
                "data-max-size": MAX_ZIPPED,
                "data-too-large": _("The file is larger than the limit of 200 MB."),
            }
        ),
    )

    class Media:
        js = [forms.Script("transit/admin.js", defer=True)]


class Upload(ChangePage):
    name = "add"
    title = _("Import timetable")
    intro = _("You will see what would change, and nothing does until you confirm it.")
    submit = _("Upload and check")
    success = _("Uploaded.")
    tone = "primary"
    per_object = False
    form_class = UploadForm

    def perform(self, form: UploadForm) -> FeedUpload:
        feed = form.cleaned_data["feed"]
        return uploads.upload_feed(feed.name, feed, actor=self.request.actor)


class Download(Page):
    name = "download"
    title = _("Download the current timetable as GTFS")
    per_object = False

    @classmethod
    def is_available(cls, request: AdminRequest, obj: None) -> bool:
        return current(Trip).exists()

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if not (export := current_export()):
            raise Http404
        return download(export)


class Progress(Page):
    name = "progress"
    title = _("Progress")
    has_button = False

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> JsonResponse:
        return JsonResponse({"status": self.object.status, "percent": self.object.percent})


def _draft(upload: FeedUpload) -> Timetable | None:
    """What the upload would switch to, as long as it can."""
    draft = upload.timetable if upload.status == Status.READY else None
    return draft if draft and draft.discard_after and draft.discard_after > timezone.now() else None


def _report(upload: FeedUpload) -> dict[str, Any]:
    changes = upload.report.get("changes", {})
    context: dict[str, Any] = {
        "upload": upload,
        "changes": [
            (
                model._meta.verbose_name_plural,
                [found[kind] for kind in ("added", "changed", "removed")],
                found["unchanged"],
            )
            for model in COMPARED
            if (found := changes.get(model._meta.model_name)) and any(change["count"] for change in found.values())
        ],
    }
    if draft := _draft(upload):
        present, days = current_timetable(), period(draft)
        context.update(
            draft=draft,
            reused_lines=reused_lines(present, draft),
            period=days,
            is_past=days and days[1] < timezone.localdate(),
            is_future=days and days[0] > timezone.localdate(),
            is_outdated=upload.report["compared_with"] != (present and present.edition),
        )
    return context


def report(request: HttpRequest, upload: FeedUpload) -> dict[str, Any]:
    draft = _draft(upload)
    return _report(upload) | (listed(review.preview(draft)) if draft else {})


class Apply(ShowsEffects):
    name = "apply"
    title = _("Use this timetable")
    intro = _(
        "It replaces the whole timetable at once, also what was entered by hand. Booking settings and vehicles stay."
    )
    success = _("The new timetable is in use.")
    tone = "primary"
    template_name = "transit/apply_upload.html"

    @classmethod
    def is_available(cls, request: AdminRequest, upload: FeedUpload) -> bool:
        return bool(_draft(upload))

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(**_report(self.object), **kwargs)

    def preview(self) -> review.Preview:
        return review.preview(_draft(self.object))

    def change(self, form: forms.Form) -> None:
        uploads.apply_upload(self.object, actor=self.request.actor, expected=self.expected)


class Discard(ChangePage):
    name = "discard"
    title = _("Discard")
    intro = _("Discard this import? The current timetable stays as it is.")
    success = _("Discarded.")

    @classmethod
    def is_available(cls, request: AdminRequest, upload: FeedUpload) -> bool:
        return upload.status == Status.READY

    def perform(self, form: forms.Form) -> None:
        uploads.discard_upload(self.object, actor=self.request.actor)


@admin.register(FeedUpload, site=city_site)
class UploadAdmin(CityModelAdmin[FeedUpload]):
    menu_order = 68
    intro = _("GTFS is the usual format for exchanging timetables. Without such a file, enter yours by hand.")
    empty_text = _("No timetable has been uploaded yet.")
    list_display = ["name", "state", "created_at"]
    fields = ["state", "created_at"]
    ordering = ["-id"]
    sortable_by = ()
    pages = [Download, Upload, Apply, Discard, Progress]
    panels = [Panel("transit/upload_report.html", report)]

    @admin.display(description=_("status"))
    def state(self, upload: FeedUpload) -> str:
        return badge(upload.get_status_display(), _TONES.get(upload.status, "neutral"))
