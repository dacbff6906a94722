"""From granian's asynchronous interface, RSGI, to Django's WSGI application.

granian can call a WSGI application itself. But then a request holds a thread while its body arrives, for as long as
the sender likes, and all requests wait in one line. Here they wait in the event loop, each city in its own.
"""

import asyncio
import gc
import io
import logging
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import lru_cache, partial
from itertools import chain
from tempfile import NamedTemporaryFile
from typing import IO, Any, NamedTuple, cast
from wsgiref.types import WSGIApplication

from django.conf import settings
from django.db import Error

from apikeys.api.media import MAX_BODY_BYTES
from apikeys.api.pending import SETTLES, PendingResponse
from project.serving.bodies import Body
from project.serving.commits import Commits
from project.serving.owners import ANONYMOUS, Owners
from project.serving.sign_in import MAX_UPLOAD_BYTES, ask_to_sign_in, is_upload
from project.serving.threads import FairThreads, Overloaded
from project.serving.unavailable import unavailable
from tenants.db.limits import cause_of

logger = logging.getLogger(__name__)

THREADS = 8
"""Per web process. One city gets at most half. Each thread that has been used holds a database connection."""
MAX_WAITING = 256
_ANSWER_IN_MEMORY = 1024 * 1024
_SECONDS_TO_OPEN = 5


class _Answer(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    content: bytes | IO[bytes]


class Gateway:
    def __init__(self, application: WSGIApplication) -> None:
        self._application = application

    def __rsgi_init__(self, loop: asyncio.AbstractEventLoop) -> None:
        wait = settings.STADTTOR_DATABASE_TIMEOUT
        self._threads = FairThreads(loop, count=THREADS, max_waiting=MAX_WAITING, max_wait=wait)
        self._owners, self._commits = Owners(self._threads), Commits(loop, self._threads)

    async def __rsgi__(self, scope: Any, protocol: Any) -> None:
        environ = _environ_of(scope)
        length = None if "HTTP_TRANSFER_ENCODING" in environ else int(environ.get("CONTENT_LENGTH") or 0)
        body = None if length == 0 else Body(aiter(protocol), length)
        try:
            status, headers, content = await self._answer(environ, body)
        except (Overloaded, Error) as error:
            logger.error("A request could not be started: %s", cause_of(error))
            status, headers, content = cast(_Answer, _call(unavailable, environ))
        if body:
            await body.finish(MAX_UPLOAD_BYTES if is_upload(environ) else MAX_BODY_BYTES)
        if isinstance(content, bytes):
            protocol.response_bytes(status, headers, content)
        else:
            protocol.response_file(status, headers, content.name)
            asyncio.get_running_loop().call_later(_SECONDS_TO_OPEN, content.close)

    async def _answer(self, environ: dict[str, Any], body: Body | None) -> _Answer:
        self._commits.on_their_way += bool(body)
        try:
            owner = await self._owners.of(environ)
            answer = await self._run(owner, environ, body)
        finally:
            self._commits.on_their_way -= bool(body)
        if isinstance(answer, PendingResponse):
            await self._commits.settle(owner, answer)
            return _Answer(answer.status_code, list(answer.items()), answer.content)
        return answer

    async def _run(self, owner: str, environ: dict[str, Any], body: Body | None) -> _Answer | PendingResponse:
        if body:
            if owner is ANONYMOUS and is_upload(environ):
                return await self._threads.run(owner, partial(_call, ask_to_sign_in, environ))
            environ["wsgi.input"] = await body.prefetch(may_be_long=owner is not ANONYMOUS)
        return await self._threads.run(owner, partial(_call, self._application, environ))


def _environ_of(scope: Any) -> dict[str, Any]:
    host, _colon, port = scope.server.rpartition(":")
    environ = {
        "REQUEST_METHOD": scope.method,
        "SCRIPT_NAME": "",
        "PATH_INFO": scope.path.encode().decode("latin-1"),
        "QUERY_STRING": scope.query_string.encode().decode("latin-1"),
        "REMOTE_ADDR": scope.client.rpartition(":")[0].strip("[]"),
        "SERVER_NAME": host,
        "SERVER_PORT": port,
        "wsgi.url_scheme": scope.scheme,
        "wsgi.input": io.BytesIO(),
        SETTLES: True,
    }
    headers = scope.headers
    for name in headers:
        if "_" not in name:  # or X_Forwarded_For would pass for the proxy's X-Forwarded-For
            environ[_variable_for(name)] = ("; " if name == "cookie" else ",").join(headers.get_all(name))
    return environ


@lru_cache(maxsize=256)
def _variable_for(header: str) -> str:
    name = header.upper().replace("-", "_")
    return name if name in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{name}"


def _call(application: Any, environ: dict[str, Any]) -> _Answer | PendingResponse:
    answer = _respond(application, environ)
    if isinstance(answer, _Answer) and not isinstance(answer.content, bytes):
        gc.collect()  # a response is part of a reference cycle, and the collector counts objects rather than bytes
    return answer


def _respond(application: Any, environ: dict[str, Any]) -> _Answer | PendingResponse:
    head: list[Any] = []
    response = application(environ, lambda *status_and_headers: head.extend(status_and_headers))
    with closing(response):
        if isinstance(response, PendingResponse):
            return response
        content = _gathered(response) if response.streaming else _set_aside(response.content)
    if not isinstance(content, bytes) and not response.has_header("Content-Length"):
        head[1].append(("Content-Length", str(content.tell())))
    return _Answer(int(head[0][:3]), head[1], content)


def _set_aside(content: bytes) -> bytes | IO[bytes]:
    if len(content) > _ANSWER_IN_MEMORY:
        with suppress(OSError):  # the request has taken effect, so a full disk must not cost its answer
            return _in_file([content])
    return content


def _gathered(chunks: Iterable[bytes]) -> bytes | IO[bytes]:
    rest, beginning = iter(chunks), bytearray()
    for chunk in rest:
        beginning += chunk
        if len(beginning) > _ANSWER_IN_MEMORY:
            return _in_file(chain([bytes(beginning)], rest))
    return bytes(beginning)


def _in_file(chunks: Iterable[bytes]) -> IO[bytes]:
    """A long answer goes through a file, so a slow reader holds neither memory, a thread nor a transaction."""
    file = NamedTemporaryFile(prefix="stadttor-download-")  # noqa: SIM115 # closed once granian has opened it
    file.writelines(chunks)
    file.flush()
    return file
