"""`/api/sdk.tgz`: the JavaScript package under this installation's brand. It needs no key."""

import gzip
import io
import json
import re
import tarfile
from functools import cache
from pathlib import Path

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

SOURCE = Path(__file__).resolve().parents[1] / "clients" / "javascript"


@require_safe
def sdk_package(request: HttpRequest) -> HttpResponse:
    headers = {"Content-Disposition": 'attachment; filename="sdk.tgz"'}
    return HttpResponse(_archive(settings.STADTTOR_BRAND), "application/gzip", headers=headers)


@cache
def _archive(brand: str) -> bytes:
    """The same bytes on every host and day, since npm's lock files record their checksum."""
    names = {"Stadttor": brand, "stadttor": brand.lower()}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name in ["package.json", *json.loads((SOURCE / "package.json").read_bytes())["files"]]:
            text = (SOURCE / name).read_text(encoding="utf-8")
            content = re.sub("[Ss]tadttor", lambda found: names[found[0]], text).encode()
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    result = io.BytesIO()
    # Stored, because builds of zlib compress differently. gzip.compress would write a header that depends on Python.
    with gzip.GzipFile(fileobj=result, mode="wb", compresslevel=0, mtime=0) as file:
        file.write(packed.getvalue())
    return result.getvalue()
