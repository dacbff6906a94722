"""Feeds as files. They are kept in the database, as that is all that web and worker processes share."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from project.transit.models.timetable import Timetable
from tenants.ids import new_id
from tenants.isolation import TenantModel


class StoredFile(TenantModel):
    created_at = models.DateTimeField(default=timezone.now)


class FileChunk(TenantModel):
    file = models.ForeignKey(StoredFile, models.CASCADE, related_name="chunks")
    content = models.BinaryField()


class FeedExport(TenantModel):
    """A timetable as a GTFS file. A row without a file says that somebody is building it."""

    timetable = models.ForeignKey(Timetable, models.CASCADE, related_name="+", db_index=False)
    revision = models.PositiveIntegerField()
    inputs = models.CharField(
        max_length=64, blank=True, help_text="A digest of what it depends on beside the timetable"
    )
    file = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="exports")
    digest = models.CharField(max_length=64)
    started_at = models.DateTimeField(null=True)
    lease_until = models.DateTimeField(null=True, help_text="After this, its builder counts as dead")
    published_at = models.DateTimeField(null=True, help_text="When it was first served")

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["timetable", "revision", "inputs"], name="one_export_per_input")]


class FeedUpload(TenantModel):
    class Status(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        READING = "reading", _("Being read")
        READY = "ready", _("Ready for your review")
        FAILED = "failed", _("Refused")
        APPLIED = "applied", _("Applied")
        DISCARDED = "discarded", _("Discarded")

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    name = models.CharField(_("file"), max_length=255)
    language = models.CharField(max_length=10, help_text="Of the report")
    file = models.ForeignKey(StoredFile, models.PROTECT, null=True, blank=True, related_name="uploads")
    status = models.CharField(_("status"), max_length=10, choices=Status, default=Status.WAITING)
    percent = models.PositiveSmallIntegerField(default=0)
    attempts = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now, help_text="While it is read, the end of the worker's lease")
    timetable = models.ForeignKey(Timetable, models.SET_NULL, null=True, blank=True, related_name="+")
    report = models.JSONField(default=dict, blank=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(_("uploaded"), default=timezone.now)

    class Meta(TenantModel.Meta):
        verbose_name = _("timetable import")
        verbose_name_plural = _("timetable imports")

    def __str__(self) -> str:
        return self.name

    @property
    def in_progress(self) -> bool:
        return self.status in (self.Status.WAITING, self.Status.READING)
