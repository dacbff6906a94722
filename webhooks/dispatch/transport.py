"""One POST, within a deadline, on a kept-alive connection.

This calls requests' adapter and not a `Session`, which would share cookies between cities, apply `.netrc` and
proxy variables, and read the whole body of a redirect.
"""

import ssl
import time
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import certifi
import urllib3
from django.conf import settings
from requests import PreparedRequest, RequestException
from requests.adapters import HTTPAdapter

from webhooks import addresses
from webhooks.dispatch import connections
from webhooks.dispatch.deadlines import Flight
from webhooks.dispatch.failures import Failure, classify

_BYTES_READ = 4096
_SECONDS_FOR_THE_BODY = 1
_ERRORS = (RequestException, urllib3.exceptions.HTTPError, OSError, addresses.AddressRefused)


class Answer(NamedTuple):
    status: int | None = None
    body: bytes = b""
    """Its start, if it is not compressed."""
    retry_after: str | None = None
    failure: Failure | None = None


class _Adapter(HTTPAdapter):
    """Leaves out what a webhook has no use for: proxies, cookies, and loading the roots for each connection."""

    def __init__(self, ca_bundle: str) -> None:
        super().__init__()
        context = ssl.create_default_context(cafile=certifi.where())
        if ca_bundle:
            context.load_verify_locations(ca_bundle)
        self._pools = connections.Pools(context)

    def get_connection_with_tls_context(self, request: Any, *args: Any, **options: Any) -> Any:
        return self._pools.pool_for(addresses.parse(request.url))

    def request_url(self, request: Any, proxies: Any) -> str:
        return addresses.parse(request.url).path

    def cert_verify(self, *args: Any) -> None:
        """The shared context verifies."""

    def build_response(self, request: Any, response: Any) -> Any:
        return response


_adapter_trusting = cache(_Adapter)


def adapter() -> HTTPAdapter:
    return _adapter_trusting(settings.STADTTOR_CA_BUNDLE)


def post(url: str, headers: dict[str, str], body: bytes, seconds: float) -> Answer:
    request = PreparedRequest()
    request.method, request.url, request.body = "POST", url, body
    request.headers = {**headers, "Content-Length": str(len(body))}  # type: ignore[assignment]
    with Flight(seconds) as flight:
        answer = _exchange(request, flight)
        # The receiver may close an idle connection just as it is taken up. That is no failure of its own.
        if answer.failure == Failure.CONNECTION_CLOSED and not flight.opened_connection:
            flight.needs_new_connection = True
            answer = _exchange(request, flight)
        return answer


def _exchange(request: PreparedRequest, flight: Flight) -> Answer:
    try:
        response: Any = adapter().send(request, stream=True)
    except _ERRORS as error:
        return Answer(failure=Failure.TIMEOUT if flight.cut_off else classify(error))
    if flight.cut_off:  # headers that were cut short look complete
        response.close()
        return Answer(failure=Failure.TIMEOUT)
    # The status has decided. The body is read for the log, and to keep the connection.
    flight.deadline = min(flight.deadline, time.monotonic() + _SECONDS_FOR_THE_BODY)
    body = b""
    if response.status >= 200:
        with suppress(*_ERRORS):
            body = response.read(_BYTES_READ, decode_content=False)
    if response.connection is not None:  # not read to its end, so not fit for another request
        response.close()
        response.release_conn()
    headers = response.headers
    return Answer(response.status, b"" if "Content-Encoding" in headers else body, headers.get("Retry-After"))
