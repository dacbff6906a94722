"""One request within a deadline, under the address rule, and through the outgoing proxy if there is one.

Every request to an address that a city or an integrator chose is made by `post` or `fetch`.
"""

from django.conf import settings

from webhooks.destinations.http import addresses, proxy
from webhooks.destinations.http.connections import ERRORS, Answer, Connection, Route
from webhooks.destinations.http.deadlines import Deadline
from webhooks.destinations.http.errors import classify
from webhooks.destinations.http.pool import Pool
from webhooks.destinations.http.tls import Tls
from webhooks.destinations.interface import Failure

_MAX_IDLE_CONNECTIONS = 1500  # a TLS connection holds about 50 kB
_MAX_IDLE_SECONDS = 10  # firewalls forget idle connections without a word, and a request on one would time out
_PERHAPS_THE_PROXY = (Failure.TIMEOUT, Failure.CONNECTION_CLOSED, Failure.UNREACHABLE)

pool = Pool[Route, Connection](_MAX_IDLE_CONNECTIONS, _MAX_IDLE_SECONDS)


def default_tls() -> Tls:
    return Tls(settings.STADTTOR_CA_BUNDLE)


def post(url: str, headers: dict[str, str], body: bytes, seconds: float, tls: Tls | None = None) -> Answer | Failure:
    """On a kept connection if there is one. The status decides, and only the start of the answer is read."""
    try:
        route, path = _route_and_path(url, tls)
    except addresses.AddressRefused as error:
        return classify(error)
    with Deadline(seconds) as deadline:

        def post_on(kept: Connection | None) -> Answer | Failure:
            try:
                connection = kept or Connection(route, deadline)
                answer = connection.post(path, headers, body, deadline)
            except ERRORS as error:
                return _failure(error, route, deadline)
            if not connection.is_closed:
                pool.put(route, connection)
            return answer

        # The receiver may close an idle connection just as it is taken up. That is no failure of its own.
        if (kept := _take(route)) and (answer := post_on(kept)) is not Failure.CONNECTION_CLOSED:
            return answer
        return post_on(None)


def fetch(
    method: str,
    url: str,
    *,
    headers: dict[str, str] | None = None,
    body: bytes = b"",
    seconds: float = 10,
    max_bytes: int = 256_000,
    tls: Tls | None = None,
) -> Answer | Failure:
    """An answer with its whole `body`, or else a failure. A redirect is not followed."""
    try:
        route, path = _route_and_path(url, tls)
    except addresses.AddressRefused as error:
        return classify(error)
    headers = {"User-Agent": settings.STADTTOR_BRAND, **(headers or {})}
    with Deadline(seconds) as deadline:
        try:
            return Connection(route, deadline).fetch(method, path, headers, body, deadline, max_bytes)
        except ERRORS as error:
            return _failure(error, route, deadline)


def _route_and_path(url: str, tls: Tls | None) -> tuple[Route, str]:
    scheme, host, port, path = addresses.parse(url)
    return Route(
        host, port, (tls or default_tls()) if scheme == "https" else None, settings.STADTTOR_EGRESS_PROXY
    ), path


def _failure(error: BaseException, route: Route, deadline: Deadline) -> Failure:
    failure = Failure.TIMEOUT if deadline.has_cut_off else classify(error)
    if route.proxy and failure in _PERHAPS_THE_PROXY and not proxy.is_alive(route.proxy):
        failure = Failure.PROXY_DOWN
    if failure in proxy.FAILURES:
        proxy.warn_operator(failure)
    if failure is Failure.CLIENT_CERTIFICATE_REJECTED and not (route.tls and route.tls.certificate):
        return Failure.CLIENT_CERTIFICATE_REQUIRED
    return failure


def _take(route: Route) -> Connection | None:
    while (connection := pool.take(route)) and not connection.is_quiet:
        connection.close()
    return connection
