"""Shows a form's messages after a double click too.

The browser may follow the first answer's redirect and then drop that page, which has taken the messages out of the
session. Putting them back could lose a race with that request, so the repeated redirect carries them in a cookie.
It is encrypted, since messages name things.
"""

import base64
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.contrib import messages
from django.contrib.messages.storage.cookie import MessageDecoder, MessageEncoder
from django.http import HttpRequest, HttpResponseBase
from django.utils.crypto import salted_hmac

from tenants.submissions import DOUBLE_CLICK

COOKIE = "repeated_messages"
_LONGEST = 2000  # A proxy refuses an answer whose headers pass 4 kB.


def pack(request: HttpRequest) -> str:
    """What the request has left for the next page."""
    waiting = list(messages.get_messages(request))
    return _cipher().encrypt(MessageEncoder().encode(waiting).encode()).decode() if waiting else ""


def attach(redirect: HttpResponseBase, packed: str) -> None:
    if 0 < len(packed) <= _LONGEST:
        redirect.set_cookie(
            COOKIE,
            packed,
            max_age=DOUBLE_CLICK,
            path=urlsplit(redirect["Location"]).path,
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )


def restore(request: HttpRequest) -> None:
    """Adds those that are no longer in the session."""
    with suppress(KeyError, InvalidToken, ValueError):
        carried = MessageDecoder().decode(_cipher().decrypt(request.COOKIES[COOKIE]).decode())
        storage: Any = messages.get_messages(request)
        waiting, storage.used = list(storage), False
        for message in carried:
            if message not in waiting:
                storage.add(message.level, message.message)


def forget(request: HttpRequest, response: HttpResponseBase) -> None:
    if COOKIE in request.COOKIES:
        response.delete_cookie(COOKIE, path=request.path, samesite="Lax")


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("tenants.messages", "", algorithm="sha256").digest()))
