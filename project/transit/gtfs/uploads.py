"""An upload's way: stored by the admin, read by a worker, then applied or discarded by the city."""

from datetime import timedelta
from typing import IO, Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.utils import translation
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from project.transit.gtfs import files
from project.transit.gtfs.exports import prepare_export
from project.transit.gtfs.importer import open_feed, read_feed
from project.transit.models import FeedUpload
from project.transit.timetable import switching, versions
from project.transit.timetable.comparison import compare
from tenants import changes, jobs
from tenants.audit import Action, Actor
from tenants.context import all_cities, city_context
from tenants.db import clock
from tenants.db.locks import global_lock
from tenants.db.turns import next_in_turn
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


@transaction.atomic
def apply_upload(upload: FeedUpload, *, actor: Actor, expected: str | None = None) -> None:
    _close(upload, Status.APPLIED)
    if not upload.timetable:
        raise Conflict(switching.EXPIRED)
    switching.switch_to(upload.timetable, upload.name, actor=actor, expected=expected)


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
        upload = None
        while upload := _claim_next(upload):
            with city_context(upload.municipality_id), translation.override(upload.language):
                _read(upload)


def _claim_next(previous: FeedUpload | None) -> FeedUpload | None:
    """One is read at a time, so that a worker always has a process free for SMS and mail."""
    open_uploads = FeedUpload.objects.filter(status__in=[Status.WAITING, Status.READING])
    if not open_uploads.exists():
        return None
    with global_lock():
        now = clock.now()
        if open_uploads.filter(status=Status.READING, due_at__gt=now).exists():
            return None  # its reader goes on with the others
        if upload := next_in_turn(open_uploads, previous):
            claim = {"status": Status.READING, "attempts": F("attempts") + 1, "due_at": now + LEASE}
            open_uploads.filter(pk=upload.pk).update(**claim)
        return upload


def _read(upload: FeedUpload) -> None:
    mine = FeedUpload.objects.filter(pk=upload.pk, attempts=upload.attempts + 1)

    def progress(share: float) -> None:
        upload.percent = max(upload.percent, int(share * 95))  # the rest is for exporting and comparing
        mine.update(percent=upload.percent, due_at=clock.now() + LEASE)

    outcome: dict[str, Any]
    try:
        if upload.attempts >= MAX_ATTEMPTS or not upload.file_id:
            raise ValidationError(gettext("Reading the file was interrupted repeatedly. Please tell the operator."))
        with files.load(upload.file_id) as content:
            draft, report = read_feed(content, progress)
        prepare_export(draft, lambda: progress(1))
        current = versions.current_timetable()
        preview = {"changes": compare(current, draft), "compared_with": current and current.edition}
        outcome = {"status": Status.READY, "timetable": draft, "report": {**report, **preview}}
    except ValidationError as error:
        outcome = {"status": Status.FAILED, "error": in_one_line(error)}
    mine.update(**outcome, percent=100, file=None)
