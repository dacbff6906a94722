"""Filter, template, order, rate and batches, as a clerk sets them and sees what they did."""

import re
from dataclasses import replace

import pytest

from tenants.admin.display import admin_url
from tenants.context import city_context
from tenants.models import AuditEntry
from tests.support.admin import entries_of, errors_of, reloaded, text_of
from tests.support.receiver import answer
from tests.support.walks import contents
from tests.support.webhooks import SESSION, deliveries_of, make_endpoint, publish_in, send_due, statuses_of
from webhooks.events import catalog
from webhooks.events.feed import assign_positions
from webhooks.models import Endpoint

LIST = "/admin/webhooks/endpoint/"
URL = "https://127.0.0.1/hook"
FORM = {"url": URL, "events": ["session.started"], "profile": "timestamped", "livemode": True}


def preview(client, **entries):
    return client.post(f"{LIST}preview/", {"events": ["session.started"], **entries})


def test_a_plain_endpoint_needs_only_the_fields_outside_more_options(administrator):
    page = administrator.get(f"{LIST}add/").text
    plain, more = page.partition("<main")[2].split('<details class="more options">')

    shown = set(re.findall(r'<(?:input type="(?!hidden)\w+"|select|textarea) name="(\w+)"', plain))
    assert shown == {"description", "url", "application", "livemode", "events", "profile"}
    assert "A filter does not limit access" in more


def test_options_are_saved_shown_kept_and_removed(city, administrator, viewer):
    options = {"filter": '{"data.ort": ["Süd"], "data.kwh": {"gte": 1.5}}', "ordered": "on", "max_per_minute": 60}
    administrator.post(f"{LIST}add/", FORM | options | {"batch_size": 20, "profile": "cloudevents"})
    with city_context(city):
        endpoint = Endpoint.objects.get()
    assert (endpoint.filter["data.ort"], endpoint.ordered, endpoint.max_per_minute) == (["Süd"], True, 60)
    assert re.search("Süd.*Send in order.*60.*20", text_of(viewer.get(admin_url(endpoint))))

    form = administrator.get(edit := admin_url(endpoint, "edit"))
    assert 'class="more options" open' in form.text
    assert "Nothing was changed" in text_of(administrator.post(edit, entries_of(form), follow=True))

    administrator.post(edit, FORM)
    now = reloaded(endpoint)
    assert (now.filter, now.ordered, now.max_per_minute, now.batch_size) == ({}, False, None, 1)


@pytest.mark.parametrize(
    ("entries", "field", "cause"),
    [
        ({"filter": '{\n  "data.ort": [„Nord“]}'}, "filter", "line 2, character 16"),
        ({"filter": '{"ort": ["Nord"]}'}, "filter", "such as data.district"),
        ({"filter": '{"data.ort": ["Nord"], "data.ort": ["Ost"]}'}, "filter", "more than once"),
        ({"filter": "[" * 100_000}, "filter", "deep"),
        ({"filter": '{"data.phone": {"prefix": "+49"}}', "events": ["*"]}, "filter", "personal field"),
        ({"template": '{"a": "{{nope}}"}'}, "template", "Unknown placeholder"),
        ({"template": "{}", "batch_size": 2}, "batch_size", "template"),
        ({"batch_size": 501}, "batch_size", "500"),
    ],
)
def test_a_bad_option_is_refused_at_its_field_with_its_cause(administrator, entries, field, cause):
    response = administrator.post(f"{LIST}add/", FORM | entries)

    assert cause in errors_of(response)[field][0]
    assert 'class="more options" open' in response.text


@pytest.mark.parametrize("field", ["filter", "template"])
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("NaN", "NaN ist kein JSON-Wert"),
        ("-Infinity", "-Infinity ist kein JSON-Wert"),
        ("1e999", "Eine Zahl"),
        (r'"\u0000"', "Siehe data.a.0"),
        ("[" * 70 + "]" * 70, "64 Ebenen"),
    ],
    ids=lambda text: text[:10],
)
def test_json_that_cannot_be_stored_is_refused_in_the_readers_language(administrator, field, value, cause):
    entries = FORM | {field: f'{{"data.a": [{value}]}}'}
    assert cause in text_of(administrator.post(f"{LIST}add/", entries, headers={"Accept-Language": "de"}))


def test_changing_a_filters_1_to_true_is_a_change_and_is_audited(in_city, administrator):
    edit = admin_url(make_endpoint(in_city, URL, filter={"data.a": [1]}), "edit")
    entries = entries_of(administrator.get(edit)) | {"filter": '{"data.a": [true]}'}

    assert "Saved." in text_of(administrator.post(edit, entries, follow=True))
    assert AuditEntry.objects.get(action="endpoint.changed").after["filter"]["data.a"][0] is True


def test_a_filter_whose_field_became_personal_does_not_stop_other_changes(in_city, administrator, monkeypatch):
    filter = {"data.plate": ["B-XY 1"], "data.kwh": {"gte": 1.5}}
    endpoint = make_endpoint(in_city, URL, events=["session.stopped", "session.started"], filter=filter)
    known = catalog.find_type("session.started")
    personal = replace(known.catalog, personal_scope="read:plates", personal_fields=("plate",))
    monkeypatch.setitem(catalog.event_types, known.name, replace(known, catalog=personal))

    edit = admin_url(endpoint, "edit")
    administrator.post(edit, entries_of(administrator.get(edit)) | {"description": "Billing"})

    assert (reloaded(endpoint).description, reloaded(endpoint).filter) == ("Billing", filter)


def test_a_preview_uses_the_example_until_there_are_events_and_stores_nothing(city, other_city, administrator):
    entries = {"filter": '{"data.ort": ["Nord"]}', "template": '{"wo": "in {{data.ort}}", "von": "{{city}}"}'}
    publish_in(other_city, data=SESSION | {"ort": "Nord"})
    publish_in(city, data=SESSION | {"ort": "Nord"}, livemode=False)
    assert "does not let this example through" in text_of(preview(administrator, **entries))

    publish_in(city, data=SESSION | {"ort": "Nord", "note": "<b>"})
    with city_context(city):
        assign_positions()
    publish_in(city, data=SESSION | {"ort": "Süd"})
    before = contents(city)
    response = preview(administrator, **entries)

    assert "lets through: 1 of 2" in text_of(response)
    assert '"wo": "in Nord", "von": "astadt"' in text_of(response)
    assert "<b>" not in response.text
    assert contents(city) == before


def test_a_preview_names_the_field_that_no_event_has(city, administrator):
    publish_in(city, data=SESSION | {"ort": "Nord"})
    filter = '{"data.ort": ["Nord"], "data.orrt": ["Nord"], "data.end": {"exists": false}}'

    assert "spelling: data.orrt Data of" in text_of(preview(administrator, filter=filter))
    assert "spelling" not in text_of(preview(administrator, filter='{"data.ort": ["Ost"]}'))


def test_a_preview_reveals_no_personal_field_and_is_not_for_viewers(city, administrator, viewer):
    publish_in(city, "booking.created", {**catalog.event_types["booking.created"].example, "phone": "+491701234567"})
    entries = {"events": ["booking.created"], "template": '{"to": "{{data.phone}}", "all": "{{data}}"}'}

    shown = text_of(preview(administrator, **entries))
    assert '"to": null' in shown
    assert "1234567" not in shown
    guess = preview(administrator, **entries, filter='{"data.phone": {"prefix": "+4917"}}')
    assert "personal field" in text_of(guess)
    assert preview(viewer, **entries).status_code == 403


def test_a_delivery_shows_the_body_that_its_template_gave_but_not_to_a_viewer(city, administrator, viewer, receiver):
    endpoint = make_endpoint(city, receiver.url, template='{"token": "sesame", "id": "{{data.id}}"}')
    publish_in(city)
    send_due()
    administrator.post(admin_url(endpoint, "edit"), FORM | {"url": receiver.url})
    [delivery] = deliveries_of(city)

    assert receiver.requests[0].body.decode() in text_of(administrator.get(admin_url(delivery)))
    for page in (admin_url(delivery), admin_url(delivery, "calculator"), admin_url(endpoint)):
        assert "sesame" not in viewer.get(page).text


def test_a_delivery_says_which_batch_it_went_in(city, administrator, receiver):
    make_endpoint(city, receiver.url, batch_size=10)
    for _ in range(3):
        publish_in(city)
    send_due()
    delivery = deliveries_of(city)[1]

    text = text_of(administrator.get(admin_url(delivery)))
    assert "a list of 3 events" in text
    assert f"webhook-id: {receiver.requests[0].event_id}" in text
    assert "Paste in what the receiver got" in text_of(administrator.get(admin_url(delivery, "calculator")))


def test_a_delivery_that_waits_for_the_rate_says_so(city, administrator, receiver, worker_is_running):
    make_endpoint(city, receiver.url, max_per_minute=1)
    publish_in(city)
    publish_in(city)
    send_due()

    assert "at most 1 request a minute" in text_of(administrator.get(admin_url(deliveries_of(city)[1])))


def test_an_event_that_blocks_is_named_and_can_be_skipped_once(city, administrator, viewer, receiver):
    receiver.script.append(answer(500))
    endpoint = make_endpoint(city, receiver.url, ordered=True)
    publish_in(city)
    publish_in(city)
    send_due()
    first, second = deliveries_of(city)
    skip = admin_url(first, "skip")

    for page in (admin_url(endpoint), admin_url(second)):
        response = administrator.get(page)
        assert re.search("holds up the later ones.*Who must act ?Whoever runs the receiver", text_of(response))
        assert f"{first.pk}/skip/" in response.text
        assert "/skip/" not in viewer.get(page).text
    for page in (admin_url(second), "/admin/webhooks/delivery/"):
        assert text_of(viewer.get(page)).count("after an earlier event") == 1
    administrator.post(admin_url(second, "skip"))
    assert "The event is skipped" in text_of(administrator.post(skip, follow=True))
    assert "not possible" in text_of(administrator.post(skip, follow=True))
    send_due()
    assert statuses_of(city) == ["cancelled", "succeeded"]


def test_only_an_endpoint_in_test_mode_is_offered_and_sent_an_example(city, administrator, receiver):
    live, trial = (make_endpoint(city, receiver.url, livemode=mode) for mode in (True, False))
    assert ["payment.refunded" in administrator.get(admin_url(one)).text for one in (live, trial)] == [False, True]

    for endpoint in (live, trial):
        administrator.post(admin_url(endpoint, "test"), {"type": "payment.refunded"})
        send_due()
    assert [request.json["type"] for request in receiver.requests] == ["webhook.test", "payment.refunded"]


def test_sender_addresses_are_on_the_endpoints_page_and_in_the_note_to_forward(city, viewer, receivers, settings):
    settings.STADTTOR_SENDER_ADDRESSES = ["192.0.2.7", "2001:db8::7"]
    endpoint = make_endpoint(city, receivers(answer(403)).url)
    publish_in(city)
    send_due()

    assert text_of(viewer.get(admin_url(endpoint))).count("192.0.2.7, 2001:db8::7") == 2


def test_enabling_an_ordered_endpoint_says_that_its_missed_events_come_first(city, administrator):
    endpoint = make_endpoint(city, URL, ordered=True)
    administrator.post(admin_url(endpoint, "disable"))
    publish_in(city)

    assert "new ones wait until" in text_of(administrator.get(enable := admin_url(endpoint, "enable")))
    assert "It is not sent again by itself" in text_of(administrator.post(enable, follow=True))
