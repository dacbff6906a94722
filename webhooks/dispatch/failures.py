"""Why an attempt got no answer."""

import socket
import ssl
from collections.abc import Iterator
from http.client import HTTPException

from django.db import models
from django.utils.translation import gettext_lazy as _

from webhooks.addresses import AddressRefused


class Failure(models.TextChoices):
    ADDRESS_NOT_ALLOWED = "address_not_allowed", _("The address is not allowed")
    UNKNOWN_HOST = "unknown_host", _("The host name is unknown")
    CONNECTION_REFUSED = "connection_refused", _("The connection was refused")
    UNREACHABLE = "unreachable", _("The server cannot be reached")
    CERTIFICATE_EXPIRED = "certificate_expired", _("The certificate has expired")
    CERTIFICATE_WRONG_HOST = "certificate_wrong_host", _("The certificate is for another host")
    CERTIFICATE_UNTRUSTED = "certificate_untrusted", _("The certificate is not trusted")
    TLS_FAILED = "tls_failed", _("No encrypted connection could be made")
    CONNECTION_CLOSED = "connection_closed", _("The connection was closed without an answer")
    INVALID_RESPONSE = "invalid_response", _("The answer was not HTTP")
    TIMEOUT = "timeout", _("No answer in time")
    INTERNAL_ERROR = "internal_error", _("A fault in the sender")


# OpenSSL's X509_V_ERR_CERT_HAS_EXPIRED, _HOSTNAME_MISMATCH and _IP_ADDRESS_MISMATCH
_BY_VERIFY_CODE = {
    10: Failure.CERTIFICATE_EXPIRED,
    62: Failure.CERTIFICATE_WRONG_HOST,
    64: Failure.CERTIFICATE_WRONG_HOST,
}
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
    """requests and urllib3 wrap the cause several times over."""
    for cause in _chain(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return _BY_VERIFY_CODE.get(cause.verify_code, Failure.CERTIFICATE_UNTRUSTED)
        for kind, failure in _BY_TYPE:
            if isinstance(cause, kind):
                return failure
    return Failure.UNREACHABLE


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
