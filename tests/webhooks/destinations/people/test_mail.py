import asyncio
import functools
from datetime import timedelta

import pytest
import time_machine
from django.core.exceptions import ValidationError
from django.test import Client
from django.utils import timezone

from tenants import journal
from tenants.admin.display import admin_url
from tenants.context import city_context
from tenants.mail import send_queued_mail
from tenants.models import QueuedMail
from tests.support.admin import reloaded, text_of
from tests.support.factories import ACTOR
from tests.support.mail_server import PASSWORD, USER, MailServer
from tests.support.people import make_member
from tests.support.people_receivers import link_in, mail_server_for, make_mailbox, send_for
from tests.support.processes import free_port
from tests.support.walks import contents
from tests.support.webhooks import SESSION, deliveries_of, make_endpoint, publish_in, send_at, send_due, statuses_of
from webhooks.deliveries.resending import send_test
from webhooks.destinations.people import mail as mail_destination
from webhooks.endpoints import consent, health
from webhooks.endpoints.consent import ask_again
from webhooks.endpoints.editing import delete_endpoint, enable_endpoint, update_endpoint
from webhooks.models import Endpoint, EndpointState


@pytest.fixture
def server(settings, tmp_path):
    with mail_server_for(settings, tmp_path) as started:
        yield started


@pytest.fixture
def recipient():
    """Has no account and no cookie."""
    return Client(enforce_csrf_checks=True)


@pytest.fixture
def mailbox(city, server, recipient):
    endpoint, link = make_mailbox(city, server)
    recipient.post(link)
    return reloaded(endpoint)


def in_a_while(**span):
    return timezone.now() + timedelta(**span)


def one_mail(city, server, **event):
    publish_in(city, **event)
    send_for(40, 40)
    return server.mails.pop()


def test_an_address_gets_nothing_before_it_confirms_and_nothing_is_kept(city, server, recipient):
    endpoint, link = make_mailbox(city, server, events=["session.started"])
    before = contents(city)
    assert "The vehicle began to charge." in text_of(recipient.get(link))
    assert contents(city) == before
    with city_context(city):
        enable_endpoint(endpoint, actor=ACTOR)
        with pytest.raises(ValidationError, match="Not confirmed"):
            send_test(endpoint, actor=ACTOR)
    publish_in(city)
    assert deliveries_of(city) == []

    for _twice in range(2):
        assert "The address is confirmed" in text_of(recipient.post(link))
    mail = one_mail(city, server)
    assert (mail["To"], mail["Subject"]) == ("amt@astadt.example", f"{city.name}: The vehicle began to charge.")
    assert statuses_of(city) == ["succeeded"]


def test_a_burst_of_separate_events_is_one_mail(city, server, mailbox):
    events = []
    for second in range(0, 20, 5):
        with time_machine.travel(in_a_while(seconds=second)):
            events += [publish_in(city) for _ in range(40)]
            send_due()
    send_for(120, 40)

    [mail] = server.mails
    assert mail["Subject"] == f"{city.name}: 160 events"
    assert all(event.public_id in mail.get_content() for event in events)


def test_an_events_text_reaches_no_header_and_makes_no_link(city, server, mailbox):
    text = "x\r\nBcc: other@example.org\r\n\r\n.\r\n<a href=https://example.org>"
    mail = one_mail(city, server, data=SESSION | {"note": text, text: 1})

    assert mail.get_content_type() == "text/plain"
    assert "example.org" not in f"{mail.items()} {mail.get_content()}"
    assert "Note: x Bcc: other(at)example[.]org" in mail.get_content()
    assert mail.get_content().count("://") == 1
    assert set(server.asked_for) == {"amt@astadt.example"}


def test_one_click_unsubscribes_and_cancels_what_waits(city, server, mailbox, recipient, settings):
    settings.STADTTOR_BASE_URL = "https://a-rather-long-name-for-an-installation.astadt.example"
    mail = one_mail(city, server)
    link = link_in(mail)
    assert dict(mail.raw_items())["List-Unsubscribe"].strip() == f"<{settings.STADTTOR_BASE_URL}{link}>"
    assert mail["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    assert (recipient.get(link).status_code, reloaded(mailbox).consent) == (200, "")

    publish_in(city)
    for _twice in range(2):
        assert recipient.post(link, {"List-Unsubscribe": "One-Click"}).status_code == 200
    publish_in(city)
    send_at(in_a_while(minutes=5))

    assert server.mails == []
    assert statuses_of(city) == ["succeeded", "cancelled"]


def test_after_unsubscribing_only_a_new_request_and_a_new_yes_bring_mail_back(city, server, recipient):
    endpoint, confirm = make_mailbox(city, server)
    recipient.post(confirm)
    unsubscribe = link_in(one_mail(city, server))
    recipient.post(unsubscribe)

    assert "You are unsubscribed" in text_of(recipient.post(confirm))
    with city_context(city), pytest.raises(ValidationError, match="five minutes"):
        ask_again(endpoint, actor=ACTOR)
    with time_machine.travel(in_a_while(minutes=6)):
        with city_context(city):
            ask_again(endpoint, actor=ACTOR)
        send_queued_mail()
        assert recipient.post(unsubscribe.replace("unsubscribe", "confirm")).status_code == 404
        recipient.post(link_in(server.mails.pop()))
    assert reloaded(endpoint).consent == ""


def test_a_link_ends_after_seven_days(city, server, recipient):
    endpoint, link = make_mailbox(city, server)
    with time_machine.travel(in_a_while(days=7, minutes=1)):
        assert recipient.post(link).status_code == 410
    assert reloaded(endpoint).consent == "awaited"


def test_another_address_confirms_anew_and_not_with_the_old_ones_link(city, server, recipient):
    endpoint, link = make_mailbox(city, server)
    recipient.post(link)
    with city_context(city):
        assert update_endpoint(endpoint, description="Amt", actor=ACTOR).consent == ""
        update_endpoint(endpoint, url="neu@astadt.example", actor=ACTOR)
    send_queued_mail()

    assert recipient.post(link).status_code == 404
    assert reloaded(endpoint).consent == "awaited"
    assert [mail["To"] for mail in server.mails] == ["neu@astadt.example"]


def test_deleting_forgets_the_address_and_ends_its_links(city, server, recipient):
    endpoint, link = make_mailbox(city, server, "vorname.name@astadt.example")
    with city_context(city):
        delete_endpoint(endpoint, actor=ACTOR)

    assert recipient.get(link).status_code == 404
    assert "vorname" not in str(contents(city))


@pytest.mark.parametrize(
    "address",
    [
        "a@astadt.example\nBcc: b@astadt.example",
        "a@astadt.example, b@astadt.example",
        "Amt <a@astadt.example>",
        "=?utf-8?q?b=40c?=@astadt.example",
        "a@localhost",
        "https://astadt.example",
        f"{'a' * 250}@astadt.example",
    ],
)
def test_only_one_plain_address_is_taken(city, settings, address):
    settings.STADTTOR_SENDS_MAIL = True
    with pytest.raises(ValidationError, match="one mail address"):
        make_endpoint(city, address, kind="mail", language="de")


def test_without_a_mail_server_no_address_is_taken(city):
    with pytest.raises(ValidationError, match="no mail server"):
        make_endpoint(city, "a@astadt.example", kind="mail", language="de")


def test_a_refusal_and_a_stopped_server_are_told_apart_and_retried(city, server, mailbox, settings):
    server.answers[mailbox.url] = "550 No such user"
    publish_in(city)
    send_at(in_a_while(minutes=1))
    settings.EMAIL_PORT = free_port()
    send_at(in_a_while(minutes=5))
    settings.EMAIL_PORT, server.answers = server.port, {}
    send_at(in_a_while(minutes=20))

    assert [(one["error"], one["response_excerpt"]) for one in deliveries_of(city)[0].attempts] == [
        ("mail_refused", "550 No such user"),
        ("mail_server_down", None),
        (None, None),
    ]
    assert len(server.mails) == 1


def test_a_dead_mail_server_uses_up_no_attempt_and_is_not_held_against_the_address(city, server, mailbox, settings):
    settings.EMAIL_PORT = free_port()
    publish_in(city)
    for hours in (1, 2, 3):
        send_at(in_a_while(hours=hours))

    [delivery] = deliveries_of(city)
    assert (delivery.failures, [one["error"] for one in delivery.attempts]) == (0, ["mail_server_down"])
    with city_context(city):
        assert reloaded(mailbox).state.failing_since is None


def test_a_mail_that_may_have_gone_out_uses_up_an_attempt(city, server, mailbox, monkeypatch):
    async def hang_up(smtp, session, envelope):
        smtp.transport.abort()
        return "250 OK"

    monkeypatch.setattr(server, "handle_DATA", hang_up)
    publish_in(city)
    send_at(in_a_while(minutes=1))

    [delivery] = deliveries_of(city)
    assert (delivery.failures, [one["error"] for one in delivery.attempts]) == (1, ["mail_server_broke_off"])


@pytest.mark.parametrize("tls", ["starttls", "implicit"])
def test_events_go_through_a_server_that_wants_tls_and_a_login(city, mailbox, settings, monkeypatch, tmp_path, tls):
    with MailServer(tmp_path, tls) as secured:
        monkeypatch.setenv("SSL_CERT_FILE", secured.ca_file)
        settings.EMAIL_PORT, settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD = secured.port, USER, PASSWORD
        settings.EMAIL_USE_TLS, settings.EMAIL_USE_SSL = tls == "starttls", tls == "implicit"

        assert one_mail(city, secured).was_encrypted


def test_a_server_that_is_slow_at_each_step_gets_no_more_time_in_all(city, server, mailbox, monkeypatch):
    def slowed(step):
        @functools.wraps(step)
        async def handle(*arguments):
            await asyncio.sleep(0.7)
            return await step(*arguments)

        return handle

    monkeypatch.setattr(mail_destination, "_SECONDS", 1)
    server.handle_RCPT, server.handle_DATA = slowed(server.handle_RCPT), slowed(server.handle_DATA)
    publish_in(city)
    send_at(in_a_while(minutes=1))

    assert deliveries_of(city)[0].attempts[0]["error"] == "mail_server_broke_off"


def test_adding_and_deleting_cannot_flood_a_mailbox(city, other_city, server):
    def add(city, address):
        return make_endpoint(city, address, kind="mail", language="de")

    with time_machine.travel(timezone.now().replace(hour=12)):
        for address in ("amt@astadt.example", "AMT@astadt.example", "amt+1@astadt.example"):
            with city_context(city):
                delete_endpoint(add(city, address), actor=ACTOR)
        other = add(city, "other@astadt.example")
        with pytest.raises(ValidationError, match="3 times today"):
            add(city, "amt+2@astadt.example")
        with city_context(city), pytest.raises(ValidationError, match="3 times today"):
            update_endpoint(other, url="amt@astadt.example", actor=ACTOR)
        assert reloaded(other).url == "other@astadt.example"
        add(other_city, "amt@astadt.example")
        with time_machine.travel(in_a_while(days=1)):
            add(city, "amt@astadt.example")


def test_a_city_asks_only_so_many_addresses_a_day(city, server, monkeypatch):
    monkeypatch.setattr(consent, "ASKED_PER_CITY_AND_DAY", 1)
    with time_machine.travel(timezone.now().replace(hour=12)):
        make_mailbox(city, server, "a@astadt.example")
        with pytest.raises(ValidationError, match="Your city has asked"):
            make_mailbox(city, server, "b@astadt.example")


def test_a_link_that_no_longer_works_is_not_sent(city, server):
    changed, deleted = (make_endpoint(city, f"{name}@astadt.example", kind="mail", language="de") for name in "ab")
    with city_context(city):
        update_endpoint(changed, url="c@astadt.example", actor=ACTOR)
        delete_endpoint(deleted, actor=ACTOR)
    send_queued_mail()

    assert server.asked_for == ["c@astadt.example"]


@pytest.mark.parametrize(("answer", "words"), [("550 No", "refused the mail"), ("451 Later", "has not gone out")])
def test_the_page_says_when_the_link_did_not_reach_the_address(city, server, administrator, answer, words):
    server.answers["amt@astadt.example"] = answer
    endpoint = make_endpoint(city, "amt@astadt.example", kind="mail", language="de")
    send_queued_mail()

    assert words in text_of(administrator.get(admin_url(endpoint)))


def test_unsubscribing_outlives_a_restore_and_yields_to_a_later_yes(
    transactional_db, city, server, mailbox, recipient, monkeypatch, tmp_path
):
    monkeypatch.setattr(journal, "path", lambda: tmp_path / "journal")
    recipient.post(link_in(one_mail(city, server)))
    assert journal.replay() == 0
    with city_context(city):
        Endpoint.objects.update(consent="")  # as the backup has it
    assert (journal.replay(), reloaded(mailbox).consent) == (1, "withdrawn")

    with time_machine.travel(in_a_while(minutes=6)):
        with city_context(city):
            ask_again(mailbox, actor=ACTOR)
        send_queued_mail()
        recipient.post(link_in(server.mails.pop()))
    assert (journal.replay(), reloaded(mailbox).consent) == (0, "")


@pytest.mark.parametrize(("days", "subject"), [(1, "are not arriving"), (6, "were switched off")])
def test_the_warning_about_a_mailbox_names_it_and_speaks_of_no_webhook(city, mailbox, days, subject):
    make_member(city)
    with city_context(city):
        update_endpoint(mailbox, description="Bau & Grün", actor=ACTOR)
        EndpointState.objects.update(failing_since=in_a_while(days=-days), last_failure_at=timezone.now())
    health.review_failing_endpoints()

    with city_context(city):
        warning = QueuedMail.objects.get()
    assert subject in warning.subject
    assert "“Bau & Grün” (Mail, " in warning.body
    assert "webhook" not in f"{warning.subject} {warning.body}".lower()
