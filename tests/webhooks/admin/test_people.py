"""Chats and mailboxes in the admin."""

import pytest

from tenants.admin.display import admin_url
from tenants.context import city_context
from tenants.mail import send_queued_mail
from tests.support.admin import attention_of, entries_of, errors_of, text_of
from tests.support.people_receivers import link_in, mail_server_for, send_for, slack, teams
from tests.support.receiver import answer
from tests.support.webhooks import SESSION, deliveries_of, make_endpoint, publish_in, send_due
from webhooks.destinations.interface import Limits, Result
from webhooks.destinations.kind import Kind
from webhooks.destinations.kinds import KINDS
from webhooks.models import Endpoint

LIST = "/admin/webhooks/endpoint/"


def add(client, kind, address):
    page = f"{client.get(f'{LIST}notify/', follow=True).request['PATH_INFO']}?kind={kind}"
    entries = entries_of(client.get(page)) | {"url": address, "events": ["session.started"]}
    return client.post(page, entries, follow=True)


def the_endpoint(city):
    with city_context(city):
        return Endpoint.objects.get()


def test_a_chat_is_added_tested_and_changed_without_a_word_of_secrets(city, administrator, receivers):
    chat = receivers(teams)
    page = text_of(add(administrator, "teams", chat.url))
    endpoint = the_endpoint(city)
    assert "Microsoft Teams" in page
    assert not any(word in page for word in ("secret", "Profile", "Check the receiver", "Custom headers"))

    result = administrator.post(admin_url(endpoint, "test"))["Location"]
    send_due()
    assert "Accepted (202)" in text_of(administrator.get(result))
    edit = admin_url(endpoint, "edit")
    assert "Nothing was changed" in text_of(administrator.post(edit, entries_of(administrator.get(edit)), follow=True))
    for name in ("rotate", "check", "headers"):
        assert "not possible" in text_of(administrator.post(admin_url(endpoint, name), follow=True))


def test_a_delivery_shows_the_message_in_its_language_of_the_time_and_advice_for_the_chat(
    city, administrator, receivers
):
    endpoint = make_endpoint(city, receivers(answer(404)).url, kind="teams", language="de")
    publish_in(city)
    publish_in(city)
    send_due()
    edit = admin_url(endpoint, "edit")
    administrator.post(edit, entries_of(administrator.get(edit)) | {"language": "en"})

    text = text_of(administrator.get(admin_url(deliveries_of(city)[0])))
    assert "Das Fahrzeug lädt jetzt." in text
    assert "one of 2 events in one message" in text
    assert "check that the workflow is switched on" in text
    assert "Signature" not in text


def test_a_delivery_shows_an_event_as_short_as_it_was_in_its_message(city, administrator, receivers):
    make_endpoint(city, (chat := receivers(slack)).url, kind="slack", language="en")
    for _ in range(5):
        publish_in(city, data=SESSION | {f"f{n}": "<long> " * 50 for n in range(20)})
    send_due()

    sent = " ".join(chat.requests[0].json["text"].split("\n\n")[0].replace("```", "").split())
    assert "left out" in sent
    assert sent in text_of(administrator.get(admin_url(deliveries_of(city)[0])))


def test_a_mailbox_shows_where_it_stands_and_viewers_only_its_domain(
    city, administrator, viewer, client, settings, tmp_path, worker_is_running
):
    with mail_server_for(settings, tmp_path) as server:
        assert "must open the link" in text_of(add(administrator, "mail", "vorname@astadt.example"))
        endpoint = the_endpoint(city)
        assert "Not confirmed yet" in str(attention_of(administrator))
        assert "five minutes" in str(errors_of(administrator.post(admin_url(endpoint, "ask"))))
        send_queued_mail()
        client.post(link_in(server.mails.pop()))
        assert attention_of(administrator) == {}

        publish_in(city)
        send_due()
        [delivery] = deliveries_of(city)
        assert "Events are gathered until" in text_of(administrator.get(admin_url(delivery)))
        send_for(40, 40)
        assert "Handed over" in text_of(administrator.get(admin_url(delivery)))
        for page in (LIST, admin_url(endpoint), admin_url(delivery), "/admin/tenants/auditentry/"):
            assert "@astadt.example" in (text := viewer.get(page).text)
            assert "vorname" not in text

        client.post(link_in(server.mails.pop()))
        assert "no longer wants these mails" in text_of(administrator.get(admin_url(endpoint)))


@pytest.mark.parametrize("kind", ["", "webhook", "fax"])
def test_without_a_known_kind_the_page_asks_for_one(administrator, kind):
    assert "Where should the messages go?" in text_of(administrator.post(f"{LIST}notify/?kind={kind}", follow=True))


def test_the_preview_of_a_chat_is_its_message(administrator):
    entries = {"events": ["session.started"], "kind": "slack", "language": "de"}
    assert "Zustand: lädt" in text_of(administrator.post(f"{LIST}preview/", entries))


def test_a_new_kind_needs_no_url_no_profile_and_no_change_to_the_admin(city, administrator, monkeypatch):
    printed = []

    class Printer:
        limits = Limits(retry_waits=())

        def __init__(self, config):
            self.room = config.url

        def send(self, messages, probe=""):
            printed.append((self.room, messages[0].type))
            return Result(accepted=True)

    texts = dict.fromkeys(["name", "label", "address_label", "address_help"], "printer")
    kind = Kind(
        **texts, destination=Printer, check_address=str, origin=str, options=frozenset(), show=lambda *_: "Page"
    )
    monkeypatch.setitem(KINDS, "printer", kind)

    add(administrator, "printer", "Room 12")
    publish_in(city)
    send_due()

    assert printed == [("Room 12", "session.started")]
    assert "Room 12" in text_of(administrator.get(LIST))
    assert "Page" in text_of(administrator.get(admin_url(deliveries_of(city)[0])))
