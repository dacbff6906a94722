"""The city's feed, built once per change of its timetable."""

import hashlib
import tempfile

from django.http import FileResponse

from project.transit.gtfs import files
from project.transit.gtfs.exporter import write_feed
from project.transit.models import FeedExport, Timetable, Trip
from project.transit.timetable.versions import current_timetable


def current_export() -> FeedExport | None:
    """None while the city has no trips, since a feed without any is not valid."""
    while (timetable := current_timetable()) and Trip.objects.filter(timetable=timetable).exists():
        if export := FeedExport.objects.filter(timetable=timetable, revision=timetable.revision).first():
            return export
        _build(timetable)
    return None


def download(export: FeedExport) -> FileResponse:
    response = FileResponse(files.load(export.file_id), as_attachment=True, filename="gtfs.zip")
    response.block_size = files.CHUNK  # in Django's 4 kB, handing blocks to the server takes most of the time
    return response


def _build(timetable: Timetable) -> None:
    with tempfile.TemporaryFile() as content:
        write_feed(timetable, content)
        # No transaction spans the reading, so a change in between may have torn it.
        if Timetable.objects.filter(pk=timetable.pk, revision=timetable.revision).exists():
            content.seek(0)
            built = {"digest": hashlib.file_digest(content, "sha256").hexdigest(), "file": files.store(content)}
            FeedExport.objects.get_or_create(timetable=timetable, revision=timetable.revision, defaults=built)
