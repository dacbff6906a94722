import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tenants.admin.display import admin_url
from tenants.context import city_context
from tests.support.admin import errors_of, hidden_fields, in_admin, reloaded, secret_in, text_of
from tests.support.factories import make_key
from tests.support.receiver import answer
from tests.support.webhooks import deliveries_of, make_endpoint, publish_in, send_due
from webhooks.models import Endpoint

LIST = "/admin/webhooks/endpoint/"
URL = "https://127.0.0.1/hook"
FORM = {"url": URL, "events": ["session.started"], "profile": "timestamped", "livemode": True}


def add(client, **values):
    return client.post(f"{LIST}add/", FORM | values)


def endpoints_of(city):
    with city_context(city):
        return list(Endpoint.existing().order_by("id"))


def verifies(secret, request):
    try:
        return bool(Webhook(secret).verify(request.body, dict(request.headers)))
    except WebhookVerificationError:
        return False


def test_a6_an_added_endpoint_gets_its_ticked_events_signed_with_the_secret_shown_once(city, administrator, receiver):
    form = hidden_fields(administrator.get(f"{LIST}add/")) | {"url": receiver.url, "profile": "simple"}
    secret = secret_in(add(administrator, **form))
    add(administrator, **form)

    publish_in(city, "session.stopped")
    publish_in(city, "session.started")
    send_due()

    [request], [endpoint] = receiver.requests, endpoints_of(city)
    assert request.json["event_type"] == "session.started"
    assert verifies(secret, request)
    assert secret not in administrator.get(admin_url(endpoint)).text


@pytest.mark.parametrize(("field", "value"), [("url", "example.org"), ("url", "https://a:b@x.example"), ("events", [])])
def test_bad_input_is_a_field_error(administrator, field, value):
    assert list(errors_of(add(administrator, **{field: value}))) == [field]


def test_all_events_reach_no_further_than_the_applications_keys(city, administrator, vendor):
    add(administrator, application=vendor.key.application_id, events=["*"])

    assert [endpoint["scopes"] for endpoint in vendor.get("webhook_endpoints").json()["data"]] == [["read:charging"]]


def test_saving_keeps_patterns_from_the_api_and_asks_for_the_scope_of_a_new_type(city, administrator):
    application = make_key(city).key.application
    endpoint = make_endpoint(city, URL, application=application, events=["session.*"], scopes=["read:charging"])
    edit, form = admin_url(endpoint, "edit"), FORM | {"events": ["session.*", "submission.created"]}

    assert "scopes" in errors_of(administrator.post(edit, form | {"scopes": ["read:charging"]}))
    administrator.post(edit, form | {"scopes": ["read:charging", "read:participation"]})

    assert reloaded(endpoint).events == ["session.*", "submission.created"]


def test_a_viewer_sees_no_path_of_the_url(city, administrator, viewer):
    page = admin_url(make_endpoint(city, f"{URL}?token=abc"))

    assert ["token=abc" in client.get(page).text for client in (administrator, viewer)] == [True, False]


def test_a_test_shows_its_result_on_the_endpoints_page(city, administrator, receiver):
    endpoint = make_endpoint(city, receiver.url)
    receiver.script.append(answer(404))

    for expected in ("takes no webhooks at this URL", "The test has arrived"):
        page = administrator.post(admin_url(endpoint, "test")).url
        assert "data-refresh" in administrator.get(page).text
        send_due()
        assert expected in text_of(administrator.get(page))
        assert "data-refresh" not in administrator.get(page).text


def test_the_receiver_check_tells_a_careful_receiver_from_a_careless_one(city, administrator, receiver):
    endpoint = make_endpoint(city, receiver.url)

    def report():
        administrator.post(admin_url(endpoint, "check"))
        send_due()
        return text_of(administrator.get(admin_url(endpoint)))

    assert "Anyone could forge events" in report()
    receiver.behaviour = lambda handler: answer(200 if verifies(endpoint.secret, handler.received) else 400)(handler)
    assert "Receiver check Passed" in report()


def test_w15_what_a_disabled_endpoint_missed_is_sent_on_request(city, administrator, receiver):
    endpoint = make_endpoint(city, receiver.url)
    administrator.post(admin_url(endpoint, "disable"))
    events = [publish_in(city).public_id for _ in range(3)]
    administrator.post(admin_url(endpoint, "recover"))
    assert "Events were held" in text_of(administrator.post(admin_url(endpoint, "enable"), follow=True))
    send_due()
    assert receiver.requests == []

    for since in ("0001-01-01T00:00", "9999-12-31T23:59"):
        assert errors_of(administrator.post(admin_url(endpoint, "recover"), {"since": since}))
    administrator.post(admin_url(endpoint, "recover"))
    send_due()

    assert sorted(request.event_id for request in receiver.requests) == events


def test_a_rotation_names_its_order_and_end_and_signs_with_both_until_then(city, administrator, receiver):
    endpoint = make_endpoint(city, receiver.url)

    def valid_secrets():
        publish_in(city)
        send_due()
        return [verifies(secret, receiver.requests[-1]) for secret in (endpoint.secret, secret_in(page))]

    page = administrator.post(admin_url(endpoint, "rotate"), {"overlap": 7})

    end = reloaded(endpoint).overlap_ends_at.astimezone(city.zone)
    assert f"{end:%H:%M:%S}. Before then, in this order: The vendor makes the receiver accept both" in text_of(page)
    assert valid_secrets() == [True, True]
    administrator.post(admin_url(endpoint, "expire"))
    assert valid_secrets() == [False, True]


def test_a7_headers_are_added_replaced_and_removed_but_never_shown_or_split(city, administrator):
    endpoint = make_endpoint(city, URL, headers={"X-Old": "one", "x-token": "two"})
    page = admin_url(endpoint, "headers")

    for name, value in (("X-Token", "a\r\nX-Evil: 1"), ("Webhook-Id", "mine"), ("X-Token", "")):
        assert errors_of(administrator.post(page, {"name": name, "value": value}))
    administrator.post(page, {"name": "X-Token", "value": "hush-hush", "remove": ["X-Old"]})

    assert reloaded(endpoint).headers == {"X-Token": "hush-hush"}
    assert "hush-hush" not in administrator.get(page).text + administrator.get(admin_url(endpoint)).text


def test_a_deleted_endpoint_is_gone_and_its_remaining_deliveries_still_open(city, administrator):
    endpoint = make_endpoint(city, URL)
    publish_in(city)

    assert administrator.post(admin_url(endpoint, "delete")).url == in_admin(city, LIST)
    assert administrator.get(admin_url(endpoint)).status_code == 404
    assert admin_url(endpoint) not in administrator.get(admin_url(deliveries_of(city)[0])).text
