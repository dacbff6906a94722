import random
import re

import pytest
import trustme
from django.core.exceptions import ValidationError

from tenants.context import city_context
from tests.support.factories import ACTOR, make_api
from tests.support.people_receivers import card_lines, send_for, slack, teams
from tests.support.receiver import answer
from tests.support.webhooks import SESSION, deliveries_of, make_endpoint, publish_in, send_due, statuses_of
from webhooks.endpoints.editing import rotate_secret, update_endpoint
from webhooks.endpoints.receiver_check import start_check
from webhooks.events import catalog

SERVICES = {"teams": teams, "slack": slack}
MARKUP = "``` <!channel> @all <at>Chef</at> [hier](https://example.org) **x** {{DATE(2027-01-01T00:00:00Z)}} &lt;"


@pytest.fixture(params=SERVICES)
def kind(request):
    return request.param


def make_chat(city, receiver, kind, **values):
    return make_endpoint(city, receiver.url, **{"kind": kind, "language": "en", **values})


def test_teams_gets_an_unsigned_card_of_plain_text_runs(city, receivers):
    make_chat(city, chat := receivers(teams), "teams", language="de")
    publish_in(city, data=SESSION | {"state": "charging", "note": MARKUP})
    send_due()

    [request] = chat.requests
    title, _id, state, note, footer = card_lines(request)
    assert (title, state) == ("Das Fahrzeug lädt jetzt.", "Zustand: lädt")
    assert footer.startswith(city.name)
    assert not re.search(r"<at>|\{\{|@|://", note)
    assert "webhook-signature" not in request.headers
    assert statuses_of(city) == ["succeeded"]


def test_slack_gets_an_events_text_only_inside_a_code_block_that_it_cannot_end(city, receivers):
    make_chat(city, chat := receivers(slack), "slack")
    publish_in(city, data=SESSION | {"note": MARKUP, f"\n{MARKUP}": 1})
    send_due()

    before, inside, after = chat.requests[0].json["text"].split("```")
    assert (before, after) == ("The vehicle began to charge.\n", "")
    assert "Chef" in inside
    assert not re.search(r"[<>&@`]|://", inside)
    assert statuses_of(city) == ["succeeded"]


def test_a_burst_of_large_events_stays_within_the_services_size_and_rate(city, receivers, kind):
    chance = random.Random(3)
    make_chat(city, chat := receivers(SERVICES[kind]), kind)
    letters = ["a", "ü", "🚌", '"', "\\", "@", "a.bc"]
    events = [
        publish_in(
            city, data=SESSION | {f"f{n}": chance.choice(letters) * chance.choice([1, 90, 700]) for n in range(40)}
        )
        for _ in range(32)
    ]
    send_for(*{"teams": (64, 4), "slack": (21, 1)}[kind])

    assert [[one["response_status"] // 100 for one in d.attempts] for d in deliveries_of(city)] == [[2]] * 32
    assert len(chat.requests) == {"teams": 4, "slack": 7}[kind]
    sent = b"".join(request.body for request in chat.requests).decode()
    assert re.findall(r"evt_\w+", sent) == [event.public_id for event in events]


def test_a_workflow_gets_fewer_cards_than_it_may_post_in_five_minutes(city, receivers):
    make_chat(city, chat := receivers(teams), "teams")
    for _ in range(260):
        publish_in(city)
    send_for(300, 8)

    assert 10 < len(chat.requests) <= 21


def test_a_chat_that_asks_for_a_pause_gets_it(city, receivers):
    chat = receivers(slack)
    chat.script.append(answer(429, Retry_After=120))
    make_chat(city, chat, "slack")
    publish_in(city)
    send_for(100, 50)
    assert len(chat.requests) == 1

    send_for(130, 130)
    assert statuses_of(city) == ["succeeded"]


def test_a_chat_never_gets_a_personal_field(city, receivers, kind):
    make_chat(city, chat := receivers(SERVICES[kind]), kind, scopes=["read:bookings", "read:bookings:pii"])
    publish_in(city, "booking.created", {**catalog.event_types["booking.created"].example, "phone": "+491701234567"})
    send_due()

    assert b"bahnhof" in chat.requests[0].body
    assert b"1234567" not in chat.requests[0].body


def test_a_chat_in_the_citys_own_data_centre_is_trusted_by_its_root(city, receivers):
    authority = trustme.CA()
    chat = receivers(slack, certificate=authority.issue_cert("127.0.0.1"))
    make_chat(city, chat, "slack", ca_certificate=authority.cert_pem.bytes().decode())
    publish_in(city)
    send_due()

    assert statuses_of(city) == ["succeeded"]


@pytest.mark.parametrize(
    "option", [{"template": "{}"}, {"batch_size": 5}, {"ordered": True}, {"headers": {"A": "b"}}, {"language": ""}]
)
def test_a_chat_has_only_the_options_of_its_kind(city, receiver, option):
    endpoint = make_chat(city, receiver, "teams")
    with city_context(city), pytest.raises(ValidationError) as refusal:
        update_endpoint(endpoint, actor=ACTOR, **option)
    assert list(refusal.value.error_dict) == list(option)


@pytest.mark.parametrize("change", [rotate_secret, start_check])
def test_a_chat_has_no_secret_to_hand_out_or_check(city, receiver, change):
    endpoint = make_chat(city, receiver, "slack")
    assert endpoint.revealed_secret is None
    with city_context(city), pytest.raises(ValidationError, match="not signed"):
        change(endpoint, actor=ACTOR)


def test_no_application_can_have_a_chat_and_no_key_finds_one(city, receiver):
    api = make_api(city, "write:webhooks", "read:charging")
    path = f"webhook_endpoints/{make_chat(city, receiver, 'teams').public_id}"
    with pytest.raises(ValidationError, match="Only a webhook"):
        make_chat(city, receiver, "teams", application_id=api.key.application_id)

    assert api.post("webhook_endpoints", {"url": receiver.url, "kind": "teams"}).status_code in (400, 422)
    assert api.get("webhook_endpoints").json()["data"] == []
    answers = [api.get(path), api.patch(path, {"description": "x"}), api.post(f"{path}/test"), api.delete(path)]
    assert [one.status_code for one in answers] == [404] * 4
