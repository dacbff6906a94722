"""Files in the database, a chunk to a transaction."""

import tempfile
from datetime import timedelta
from typing import IO

from django.db.models import F
from django.utils import timezone

from project.transit.models import FeedExport, FileChunk, StoredFile
from tenants.context import all_cities
from tenants.db.locks import yield_write_lock

CHUNK = 1 << 20
_TIME_TO_CLAIM = timedelta(hours=1)


def store(content: IO[bytes]) -> StoredFile:
    """The file is deleted again once no upload or export refers to it."""
    file = StoredFile.objects.create()
    content.seek(0)
    while chunk := content.read(CHUNK):
        with yield_write_lock():
            FileChunk.objects.create(file=file, content=chunk)
    return file


def load(file_id: int) -> IO[bytes]:
    """A temporary copy, for the caller to close."""
    copy = tempfile.SpooledTemporaryFile(8 * CHUNK)  # noqa: SIM115
    for key in FileChunk.objects.filter(file=file_id).order_by("pk").values_list("pk", flat=True):
        copy.write(FileChunk.objects.get(pk=key).content)
    copy.seek(0)
    return copy


def delete_unused_files() -> None:
    with all_cities():
        unused = StoredFile.objects.filter(uploads=None, exports=None, created_at__lt=timezone.now() - _TIME_TO_CLAIM)
        for key in FileChunk.objects.filter(file__in=unused).values_list("pk", flat=True):
            with yield_write_lock():
                FileChunk.objects.filter(pk=key).delete()
        unused.delete()
        # Last, so that a download that has just begun keeps its file until the next run.
        FeedExport.objects.filter(revision__lt=F("timetable__revision")).delete()
