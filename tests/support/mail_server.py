"""A real SMTP server on loopback."""

import email.policy
import ssl

import pytest
import trustme

from tests.support.processes import free_port

USER, PASSWORD = "stadttor@city.example", "p@ss/wo:rd+1"
LOGIN = "stadttor%40city.example:p%40ss%2Fwo%3Ard%2B1"


class MailServer:
    """`tls` is "starttls", "implicit" or None. `answers` and `data_answers` hold refusals, by recipient."""

    def __init__(self, folder, tls=None, certified_name="127.0.0.1"):
        controller = pytest.importorskip("aiosmtpd.controller")
        self.mails, self.asked_for, self.answers, self.data_answers = [], [], {}, {}
        self.port, self.ca_file = free_port(), str(folder / "mail-ca.pem")
        authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert(certified_name).configure_cert(context)
        options = {
            "starttls": {"tls_context": context, "require_starttls": True, "auth_required": True},
            "implicit": {"ssl_context": context, "auth_require_tls": False},  # aiosmtpd only counts STARTTLS as TLS
            None: {},
        }[tls]
        self._controller = controller.Controller(
            self, "127.0.0.1", self.port, ready_timeout=60, server_hostname="mail", authenticator=self._check, **options
        )

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *error):
        self._controller.stop()

    def _check(self, server, session, envelope, mechanism, given):
        from aiosmtpd.smtp import AuthResult

        return AuthResult(success=(given.login, given.password) == (USER.encode(), PASSWORD.encode()), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        self.asked_for.append(address)
        envelope.rcpt_tos.append(address)
        return self.answers.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if refusal := self.data_answers.get(envelope.rcpt_tos[0]):
            return refusal
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.was_encrypted = server.transport.get_extra_info("ssl_object") is not None
        mail.was_signed_in = session.authenticated
        self.mails.append(mail)
        return "250 OK"
