import os
from collections.abc import Iterable
from contextlib import suppress
from wsgiref.types import StartResponse, WSGIEnvironment

from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "project.settings")

_CHUNK = 64 * 1024

_django = get_wsgi_application()


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    """Hands a finished body over as a list, which granian sends in one piece instead of streaming it."""
    response = _django(environ, start_response)
    if not isinstance(response, HttpResponse):
        return response
    response.close()
    if response.status_code >= 400:
        _discard_body(environ)
    return [response.content]


def _discard_body(environ: WSGIEnvironment) -> None:
    """A proxy that is still sending a long body would miss the refusal, and answer 502 instead."""
    from apikeys.api.media import MAX_BODY_BYTES  # needs the settings

    announced = environ.get("CONTENT_LENGTH") or ""
    if announced.isdecimal() and _CHUNK < int(announced) <= MAX_BODY_BYTES:
        with suppress(OSError):
            while environ["wsgi.input"].read(_CHUNK):
                pass
