"""Django's SMTP backend with a limit on each wait, and what a mail server's refusals mean."""

import smtplib
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from django.core.mail.backends import smtp

_SIGN_IN_FIRST = 530
_CLOSING = 421


class _Connection(smtplib.SMTP):
    def __init__(self, *args: Any, on_connect: Callable[[socket.socket], object] | None, **options: Any) -> None:
        self._on_connect = on_connect
        super().__init__(*args, **options)

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        sock = _connect(host, port, timeout)
        sock.settimeout(timeout)
        if self._on_connect:
            self._on_connect(sock)
        return sock

    def getreply(self) -> tuple[int, bytes]:
        """A socket's timeout starts anew with each byte, so it never ends the wait for a server that trickles."""
        sock, is_late = self.sock, threading.Event()

        def cut_off() -> None:
            is_late.set()
            if sock:
                with suppress(OSError):
                    socket.socket.shutdown(sock, socket.SHUT_RDWR)  # SSLSocket's own is not safe across threads

        timer = threading.Timer(self.timeout, cut_off)
        timer.start()
        try:
            return super().getreply()
        finally:
            timer.cancel()
            if is_late.is_set():
                self.close()
                raise TimeoutError(f"The mail server did not answer within {self.timeout} seconds")


class _TlsConnection(_Connection, smtplib.SMTP_SSL):
    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        return self.context.wrap_socket(super()._get_socket(host, port, timeout), server_hostname=host)


def _connect(host: str, port: int, timeout: float) -> socket.socket:
    """The host's addresses share the time. `socket.create_connection` would give each of them all of it."""
    *others, last = addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    for address in others:
        with suppress(OSError):
            return socket.create_connection((address, port), timeout / len(addresses))
    return socket.create_connection((last, port), timeout / len(addresses))


class EmailBackend(smtp.EmailBackend):
    def __init__(self, on_connect: Callable[[socket.socket], object] | None = None, **options: Any) -> None:
        """`on_connect` gets the socket before TLS and the greeting, for a caller that limits the whole exchange."""
        super().__init__(**options)
        self._on_connect = on_connect

    @property
    def connection_class(self) -> Any:
        return partial(_TlsConnection if self.use_ssl else _Connection, on_connect=self._on_connect)


def refusal_in(error: Exception) -> tuple[int, str] | None:
    """The answer with which the server refused this one mail. None if any other mail would have fared the same."""
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        [(code, text)] = error.recipients.values()
    elif isinstance(error, smtplib.SMTPDataError):
        code, text = error.smtp_code, bytes(error.smtp_error)  # type: ignore[arg-type]
    else:
        return None
    return None if code in (_SIGN_IN_FIRST, _CLOSING) else (code, text.decode(errors="replace"))
