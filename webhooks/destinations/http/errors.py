"""Naming the failure behind an exception of the network."""

import re
import socket
import ssl
from collections.abc import Iterator
from http.client import HTTPException

from webhooks.destinations.http.addresses import AddressRefused
from webhooks.destinations.http.proxy import NoTunnel
from webhooks.destinations.interface import Failure

# OpenSSL's X509_V_ERR_CERT_HAS_EXPIRED, _HOSTNAME_MISMATCH and _IP_ADDRESS_MISMATCH
_BY_VERIFY_CODE = {
    10: Failure.CERTIFICATE_EXPIRED,
    62: Failure.CERTIFICATE_WRONG_HOST,
    64: Failure.CERTIFICATE_WRONG_HOST,
}
# The alerts with which a server turns a client's certificate down, or misses one
_CLIENT_ALERT = re.compile(r"_ALERT_(\w*CERTIFICATE|UNKNOWN_CA|ACCESS_DENIED)")
_BY_TYPE: list[tuple[type[BaseException], Failure]] = [
    (AddressRefused, Failure.ADDRESS_NOT_ALLOWED),
    (socket.gaierror, Failure.UNKNOWN_HOST),
    (TimeoutError, Failure.TIMEOUT),
    (ConnectionRefusedError, Failure.CONNECTION_REFUSED),
    (ConnectionError, Failure.CONNECTION_CLOSED),
    (ssl.SSLEOFError, Failure.CONNECTION_CLOSED),
    (ssl.SSLError, Failure.TLS_FAILED),
    (HTTPException, Failure.INVALID_RESPONSE),
]


def classify(error: BaseException) -> Failure:
    """requests wraps the cause in an exception of its own."""
    for cause in _chain(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return _BY_VERIFY_CODE.get(cause.verify_code, Failure.CERTIFICATE_UNTRUSTED)
        if isinstance(cause, ssl.SSLError) and _CLIENT_ALERT.search(getattr(cause, "reason", None) or ""):
            return Failure.CLIENT_CERTIFICATE_REJECTED
        if isinstance(cause, NoTunnel):
            return cause.failure
        for kind, failure in _BY_TYPE:
            if isinstance(cause, kind):
                return failure
    return Failure.UNREACHABLE


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
