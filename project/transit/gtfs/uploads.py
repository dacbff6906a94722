"""An upload's way: stored by the admin, read by a worker, then applied or discarded by the city."""

from datetime import timedelta
from typing import IO, Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.utils import timezone, translation
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from project.transit.gtfs import files
from project.transit.gtfs.importer import open_feed, read_feed
from project.transit.models import FeedUpload
from project.transit.timetable import switching, versions
from project.transit.timetable.comparison import compare
from tenants import changes, jobs
from tenants.audit import Action, Actor
from tenants.context import all_cities, city_context
from tenants.errors import Conflict, in_one_line

UPLOADED = Action("timetable.uploaded", _("Timetable uploaded"))
DISCARDED = Action("timetable.discarded", _("Uploaded timetable discarded"))

LEASE = timedelta(minutes=5)
MAX_ATTEMPTS = 3

Status = FeedUpload.Status


def upload_feed(name: str, content: IO[bytes], *, actor: Actor) -> FeedUpload:
    """Call outside a transaction, which would last as long as storing the file does."""
    open_feed(content)
    upload = FeedUpload(name=name, language=translation.get_language() or "en", file=files.store(content))
    with transaction.atomic():
        changes.create(upload, UPLOADED, actor, ["name"])
        jobs.run_soon(read_uploads)
    return upload


def apply_upload(upload: FeedUpload, *, actor: Actor, expected: str | None = None) -> None:
    with transaction.atomic():
        _close(upload, Status.APPLIED)
        if not upload.timetable:
            raise Conflict(switching.EXPIRED)
        switching.switch_to(upload.timetable, upload.name, actor=actor, expected=expected)
    switching.follow_up()


@transaction.atomic
def discard_upload(upload: FeedUpload, *, actor: Actor) -> None:
    _close(upload, Status.DISCARDED)
    if upload.timetable:
        versions.discard(upload.timetable)
    DISCARDED.record(actor, upload)


def _close(upload: FeedUpload, status: Status) -> None:
    if changes.lock(upload).status != Status.READY:
        raise Conflict(_("This import is not waiting for a decision."))
    upload.status = status
    upload.save(update_fields=["status"])


def read_uploads() -> None:
    """Read the uploads that are waiting, and those whose worker has died."""
    with all_cities():
        due = FeedUpload.objects.filter(status__in=[Status.WAITING, Status.READING], due_at__lte=timezone.now())
        while upload := due.order_by("due_at").first():
            with city_context(upload.municipality_id), translation.override(upload.language):
                _read(upload)


def _read(upload: FeedUpload) -> None:
    row = FeedUpload.objects.filter(pk=upload.pk)
    claim = {"status": Status.READING, "attempts": F("attempts") + 1, "due_at": timezone.now() + LEASE}
    if not row.filter(attempts=upload.attempts).update(**claim):
        return  # another worker has it
    mine = row.filter(attempts=upload.attempts + 1)

    def progress(share: float) -> None:
        upload.percent = max(upload.percent, int(share * 95))  # the rest is for comparing
        mine.update(percent=upload.percent, due_at=timezone.now() + LEASE)

    outcome: dict[str, Any]
    try:
        if upload.attempts >= MAX_ATTEMPTS or not upload.file_id:
            raise ValidationError(gettext("Reading the file was interrupted repeatedly. Please tell the operator."))
        with files.load(upload.file_id) as content:
            draft, report = read_feed(content, progress)
        current = versions.current_timetable()
        preview = {"changes": compare(current, draft), "compared_with": current and current.edition}
        outcome = {"status": Status.READY, "timetable": draft, "report": {**report, **preview}}
    except ValidationError as error:
        outcome = {"status": Status.FAILED, "error": in_one_line(error)}
    mine.update(**outcome, percent=100, file=None)
