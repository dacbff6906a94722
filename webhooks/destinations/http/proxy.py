"""The operator's outgoing proxy.

It is asked for a tunnel to an address that has passed the address rule, and never told a name. So it cannot resolve
the name to something else, and TLS runs from here to the receiver.
"""

import base64
import logging
import socket
import time
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from http.client import HTTPException
from urllib.parse import unquote_to_bytes, urlsplit

from webhooks.destinations.http import addresses
from webhooks.destinations.http.deadlines import Deadline
from webhooks.destinations.http.responses import Response
from webhooks.destinations.interface import Failure

logger = logging.getLogger(__name__)

_SECONDS_TO_ANSWER = 2
FAILURES = (Failure.PROXY_DOWN, Failure.PROXY_LOGIN_REFUSED, Failure.PROXY_DENIED)
_BY_STATUS: dict[int, Failure] = {
    HTTPStatus.UNAUTHORIZED: Failure.PROXY_LOGIN_REFUSED,  # tinyproxy's answer to a wrong password
    HTTPStatus.PROXY_AUTHENTICATION_REQUIRED: Failure.PROXY_LOGIN_REFUSED,
    HTTPStatus.GATEWAY_TIMEOUT: Failure.TIMEOUT,
}


class NoTunnel(OSError):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.value)
        self.failure = failure


def tunnel(proxy: str, address: str, port: int, seconds: float) -> socket.socket:
    target = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
    with Deadline(seconds) as deadline:
        deadline.socket = opened = _connect(proxy, deadline)
        try:
            opened.settimeout(deadline.seconds_left)
            opened.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{_login(proxy)}\r\n".encode())
            failure = _failure_of(Response(opened).status)
        except TimeoutError:
            failure = Failure.TIMEOUT
        except OSError:
            failure = Failure.UNREACHABLE
        except HTTPException:
            failure = Failure.PROXY_DOWN  # whatever listens there is no HTTP proxy
        finally:
            deadline.socket = None
    if failure := Failure.TIMEOUT if deadline.has_cut_off else failure:
        opened.close()
        raise NoTunnel(failure)
    return opened


def is_alive(proxy: str) -> bool:
    """Silence or a lost connection can be the proxy's doing or the receiver's, and this tells which.

    It sends a line that is no request. A proxy refuses that by itself, without calling anyone.
    """
    deadline = Deadline(_SECONDS_TO_ANSWER)
    with suppress(OSError), _connect(proxy, deadline) as opened:
        opened.settimeout(deadline.seconds_left)
        opened.sendall(b"PING\r\n\r\n")
        return bool(opened.recv(1))
    return False


def warn_operator(failure: Failure) -> None:
    """Once a minute, however many requests fail."""
    _warn(failure, int(time.monotonic() // 60))


@lru_cache(maxsize=8)
def _warn(failure: Failure, _minute: int) -> None:
    logger.warning("Requests through STADTTOR_EGRESS_PROXY fail: %s", failure.value)


def _connect(proxy: str, deadline: Deadline) -> socket.socket:
    """The operator chose the proxy, so the address rule does not apply to it."""
    url = urlsplit(proxy)
    with suppress(OSError):
        found = addresses.look_up(url.hostname or "", deadline.seconds_left)
        for tried, address in enumerate(found):
            with suppress(OSError):
                return socket.create_connection((address, url.port), deadline.seconds_left / (len(found) - tried))
    # A slow name server or token server may have left the proxy too little time. `is_alive` then decides.
    raise NoTunnel(Failure.TIMEOUT if deadline.is_over else Failure.PROXY_DOWN)


def _login(proxy: str) -> str:
    url = urlsplit(proxy)
    if url.username is None:
        return ""
    login = unquote_to_bytes(f"{url.username}:{url.password or ''}")
    return f"Proxy-Authorization: Basic {base64.b64encode(login).decode()}\r\n"


def _failure_of(status: int) -> Failure | None:
    """Proxies report a receiver that they cannot reach with 500, 502 or 503."""
    if 200 <= status < 300:
        return None
    return _BY_STATUS.get(status, Failure.UNREACHABLE if status >= 500 else Failure.PROXY_DENIED)
