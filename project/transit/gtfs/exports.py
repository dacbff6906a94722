"""The city's feed, built once per change of its timetable."""

import hashlib
import tempfile
import time
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import cast

from django.db.models import Max, Q
from django.http import FileResponse

from project import __version__
from project.transit.gtfs import files
from project.transit.gtfs.exporter import write_feed
from project.transit.models import FeedExport, LineSettings, Timetable, Trip
from project.transit.timetable.versions import current_timetable
from tenants.db import clock

LEASE = timedelta(minutes=1)
_POLL_SECONDS = 0.05

Settings = Mapping[str, LineSettings]


class StillBuildingError(Exception):
    """Somebody else has been building the feed for longer than the caller would wait."""


def current_export(patience: timedelta = timedelta.max) -> FeedExport | None:
    """None while the city has no trips, since a feed without any is not valid.

    The first to ask builds it, and the others wait. `patience` counts from the start of the build, so that a queue
    of requests cannot hold a server's threads for longer than that in all.
    """
    while (timetable := current_timetable()) and Trip.objects.filter(timetable=timetable).exists():
        settings = _settings()
        export = _row(timetable, timetable.revision, settings)
        if export.file_id:
            return export
        if _claim(export):
            _build(export, timetable, settings)
        elif export.started_at and clock.now() - export.started_at > patience:
            raise StillBuildingError
        else:
            time.sleep(_POLL_SECONDS)
    return None


def prepare_export(draft: Timetable, progress: Callable[[], None] = lambda: None) -> None:
    """Build the feed for the revision that the switch will give the draft, so that no download has to wait."""
    settings = _settings()
    if _claim(export := _row(draft, draft.revision + 1, settings)):
        _build(export, draft, settings, progress)


def last_modified(export: FeedExport) -> datetime:
    """When it was first served. HTTP counts whole seconds, so each export is at least one later than the last."""
    if not export.published_at:
        moment = clock.now().replace(microsecond=0)
        if latest := FeedExport.objects.aggregate(latest=Max("published_at"))["latest"]:
            moment = max(moment, latest + timedelta(seconds=1))
        FeedExport.objects.filter(pk=export.pk, published_at=None).update(published_at=moment)
        export.refresh_from_db(fields=["published_at"])
    return cast(datetime, export.published_at)


def download(export: FeedExport) -> FileResponse:
    response = FileResponse(files.load(cast(int, export.file_id)), as_attachment=True, filename="gtfs.zip")
    response.block_size = files.CHUNK  # in Django's 4 kB, handing blocks to the server takes most of the time
    return response


def _settings() -> Settings:
    return {settings.line_code: settings for settings in LineSettings.objects.all()}


def _row(timetable: Timetable, revision: int, settings: Settings) -> FeedExport:
    """A change of the settings raises only the current timetable's revision, and not that of a draft."""
    stated = sorted((code, line.bookable, line.notice_minutes) for code, line in settings.items())
    inputs = hashlib.sha256(repr((__version__, stated)).encode()).hexdigest()  # releases may write differently
    return FeedExport.objects.get_or_create(timetable=timetable, revision=revision, inputs=inputs)[0]


def _claim(export: FeedExport) -> bool:
    now = clock.now()
    if export.lease_until and export.lease_until > now:
        return False
    free = FeedExport.objects.filter(Q(lease_until=None) | Q(lease_until__lte=now), pk=export.pk, file=None)
    return bool(free.update(started_at=now, lease_until=now + LEASE))


def _build(
    export: FeedExport, timetable: Timetable, settings: Settings, progress: Callable[[], None] = lambda: None
) -> None:
    unbuilt = FeedExport.objects.filter(pk=export.pk, file=None)

    def renew() -> None:
        unbuilt.update(lease_until=clock.now() + LEASE)
        progress()

    try:
        with tempfile.TemporaryFile() as content:
            write_feed(timetable, settings, content, renew)
            # No transaction spans the reading, so a change in between may have torn it.
            if Timetable.objects.filter(pk=timetable.pk, revision=timetable.revision).exists():
                content.seek(0)
                unbuilt.update(digest=hashlib.file_digest(content, "sha256").hexdigest(), file=files.store(content))
    finally:
        unbuilt.update(started_at=None, lease_until=None)
