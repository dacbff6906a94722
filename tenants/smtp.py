"""Django's SMTP backend with a limit on each wait, and what a mail server's refusals mean."""

import smtplib
import socket
import threading
from contextlib import suppress

from django.core.mail.backends import smtp

_SIGN_IN_FIRST = 530
_CLOSING = 421


class _Connection(smtplib.SMTP):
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
    pass


class EmailBackend(smtp.EmailBackend):
    @property
    def connection_class(self) -> type[smtplib.SMTP]:
        return _TlsConnection if self.use_ssl else _Connection


def refusal_in(error: Exception) -> tuple[int, str] | None:
    """The answer with which the server refused this one mail. None if any other mail would have fared the same."""
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        [(code, text)] = error.recipients.values()
    elif isinstance(error, smtplib.SMTPDataError):
        code, text = error.smtp_code, bytes(error.smtp_error)  # type: ignore[arg-type]
    else:
        return None
    return None if code in (_SIGN_IN_FIRST, _CLOSING) else (code, text.decode(errors="replace"))
