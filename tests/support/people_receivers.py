"""Chats on loopback that refuse what the real services document as refused, and a mailbox."""

import re
from contextlib import contextmanager
from datetime import timedelta

import time_machine
from django.utils import timezone

from tenants.mail import send_queued_mail
from tests.support.mail_server import MailServer
from tests.support.receiver import answer
from tests.support.webhooks import make_endpoint, send_due


def _in_the_last(handler, seconds):
    return [one for one in handler.server.requests if one.at > handler.received.at - seconds]


def teams(handler):
    """A workflow: 28 kB, four requests a second, and 25 cards in five minutes."""
    request = handler.received
    if len(request.body) > 28_000:
        return answer(413)(handler)
    if len(_in_the_last(handler, 1)) > 4 or len(_in_the_last(handler, 300)) > 25:
        return answer(429)(handler)
    [attachment] = request.json["attachments"]
    is_card = (request.json["type"], attachment["contentType"], attachment["content"]["type"]) == (
        "message",
        "application/vnd.microsoft.card.adaptive",
        "AdaptiveCard",
    )
    return answer(202 if is_card and request.headers["Content-Type"] == "application/json" else 400)(handler)


def slack(handler):
    """An incoming webhook: one message a second, and a text that is not split."""
    if len(_in_the_last(handler, 1)) > 1:
        return answer(429, b"rate_limited", Retry_After=1)(handler)
    if not 0 < len(handler.received.json["text"]) <= 4000:
        return answer(400, b"invalid_payload")(handler)
    return answer(200, b"ok")(handler)


def card_lines(request):
    """Fails for any element that Teams would read as Markdown."""
    blocks = [one for part in request.json["attachments"][0]["content"]["body"] for one in part["items"]]
    assert {block["type"] for block in blocks} == {"RichTextBlock"}
    return [run["text"] for block in blocks for run in block["inlines"]]


def send_for(seconds, step):
    """Lets that much time pass, and sends what is due at every step."""
    start = timezone.now()
    for passed in range(0, seconds + 1, step):
        with time_machine.travel(start + timedelta(seconds=passed)):
            send_due()


@contextmanager
def mail_server_for(settings, folder):
    with MailServer(folder) as server:
        settings.STADTTOR_SENDS_MAIL, settings.EMAIL_BACKEND = True, "tenants.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
        yield server


def link_in(mail):
    return re.search(r"/mail/\S+", mail.get_content())[0]


def make_mailbox(city, server, address="amt@astadt.example", **values):
    """A mail endpoint, and the link that it was sent to confirm."""
    endpoint = make_endpoint(city, address, **{"kind": "mail", "language": "en", **values})
    send_queued_mail()
    return endpoint, link_in(server.mails.pop())
