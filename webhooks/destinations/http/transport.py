"""One POST, within a deadline, on a kept connection if there is one."""

from django.conf import settings

from webhooks.destinations.http import addresses
from webhooks.destinations.http.connections import ERRORS, Answer, Connection, Route, Tls
from webhooks.destinations.http.deadlines import Deadline
from webhooks.destinations.http.errors import classify
from webhooks.destinations.http.pool import Pool
from webhooks.destinations.interface import Failure

_MAX_IDLE_CONNECTIONS = 1500  # a TLS connection holds about 50 kB
_MAX_IDLE_SECONDS = 10  # firewalls forget idle connections without a word, and a request on one would time out

pool = Pool[Route, Connection](_MAX_IDLE_CONNECTIONS, _MAX_IDLE_SECONDS)


def default_tls() -> Tls:
    return Tls(settings.STADTTOR_CA_BUNDLE)


def post(url: str, headers: dict[str, str], body: bytes, seconds: float) -> Answer | Failure:
    try:
        scheme, host, port, path = addresses.parse(url)
    except addresses.AddressRefused as error:
        return classify(error)
    route = Route(host, port, default_tls() if scheme == "https" else None)
    with Deadline(seconds) as deadline:

        def post_on(kept: Connection | None) -> Answer | Failure:
            try:
                connection = kept or Connection(route, deadline)
                answer = connection.post(path, headers, body, deadline)
            except ERRORS as error:
                return Failure.TIMEOUT if deadline.has_cut_off else classify(error)
            if not connection.is_closed:
                pool.put(route, connection)
            return answer

        # The receiver may close an idle connection just as it is taken up. That is no failure of its own.
        if (kept := _take(route)) and (answer := post_on(kept)) is not Failure.CONNECTION_CLOSED:
            return answer
        return post_on(None)


def _take(route: Route) -> Connection | None:
    """A kept connection that the receiver has neither closed nor written to since its last answer."""
    while (connection := pool.take(route)) and not connection.is_connected:
        connection.close()
    return connection
