import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from apikeys.keys import revoke_key
from tenants.admin.display import admin_url
from tenants.context import city_context
from tests.support.admin import (
    attention_of,
    entries_of,
    errors_of,
    hidden_fields,
    in_admin,
    reloaded,
    secret_in,
    text_of,
)
from tests.support.factories import ACTOR, make_api, make_application, make_key
from tests.support.receiver import answer
from tests.support.webhooks import deliveries_of, make_endpoint, publish_in, send_due
from webhooks.endpoints.editing import disable_endpoint, rotate_secret, update_endpoint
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


def test_an_added_endpoint_gets_its_ticked_events_signed_with_the_secret_shown_once(city, administrator, receiver):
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


def test_all_events_are_refused_for_an_application_whose_keys_read_none(city, administrator, receiver):
    application = make_application(city)
    assert (
        "would receive nothing" in errors_of(add(administrator, application=application.pk, events=["*"]))["events"][0]
    )

    add(administrator, application=application.pk, url=receiver.url)
    [endpoint] = endpoints_of(city)
    publish_in(city)
    assert "New events are held" in text_of(administrator.get(admin_url(endpoint)))
    make_key(city, "read:charging", application=application)
    publish_in(city)
    administrator.post(admin_url(endpoint, "recover"))
    send_due()
    assert len(receiver.requests) == 2


def test_an_endpoint_that_may_receive_nothing_never_shows_as_fine(city, administrator):
    application = make_application(city)
    endpoint = make_endpoint(city, URL, application=application, scopes=[])
    text = text_of(administrator.get(admin_url(endpoint)))
    assert ("No events are kept for it" in text, "are held" in text) == (True, False)

    api = make_api(city, "read:charging", "read:webhooks", application=application)

    assert "may receive none" in attention_of(administrator)[admin_url(endpoint)]
    shown = api.get(f"webhook_endpoints/{endpoint.public_id}").json()
    assert (shown["status"], shown["status_reason"]) == ("suspended", "outside_scopes")


@pytest.mark.parametrize("through", ["admin", "api"])
def test_a_newly_chosen_type_adds_its_scope_and_one_chosen_earlier_does_not(city, administrator, through):
    api = make_api(city, "write:webhooks", "read:charging", "read:participation")
    endpoint = make_endpoint(city, URL, application=api.key.application, events=["session.*"], scopes=["read:charging"])
    events = ["session.*", "submission.created"]

    def save():
        change = {"events": events, "scopes": ["read:charging"]}
        if through == "api":
            api.patch(f"webhook_endpoints/{endpoint.public_id}", change)
        else:
            administrator.post(admin_url(endpoint, "edit"), FORM | change)
        return reloaded(endpoint).events, reloaded(endpoint).scopes

    assert save() == (events, ["read:charging", "read:participation"])
    assert save() == (events, ["read:charging"])


def test_saving_says_what_it_did(city, administrator):
    application = make_key(city).key.application
    values = {"events": FORM["events"], "scopes": ["read:charging"]}
    endpoint = make_endpoint(city, URL, application=application, headers={"X-Key": "1"}, **values)

    def save(page, **form):
        return text_of(administrator.post(admin_url(endpoint, page), FORM | values | form, follow=True))

    assert "Nothing was changed" in save("edit")
    assert "Nothing was changed" in save("headers")
    assert "may also receive" in save("edit", events=["submission.created"])
    assert "custom headers were removed" in save("edit", url="https://127.0.0.1:8443/")
    save("disable")
    assert "no longer disabled, but still suspended" in save("enable")


def test_the_search_finds_the_server_and_the_id_but_not_the_path(city, viewer):
    one = make_endpoint(city, "https://127.0.0.2/token", description="Billing")
    make_endpoint(city, URL)

    def found(text):
        return viewer.get(LIST, {"q": text}, follow=True).context["cl"].result_list

    assert found("127.0.0.2") == found("https://127.0.0.2/") == found(one.public_id) == found("bill") == [one]
    assert found("token") == found("127.0.0.2/t") == []


@pytest.mark.parametrize("page", ["test", "check"])
def test_a_suspended_endpoint_is_not_tried_and_the_page_says_why(city, administrator, page):
    endpoint = make_endpoint(city, URL, application=make_application(city), scopes=["read:charging"])

    text = text_of(administrator.post(admin_url(endpoint, page), follow=True))

    assert "Not sent. The application has no valid key" in text
    assert deliveries_of(city) == []


def test_a_check_that_a_suspension_overtakes_is_not_sent_and_leaves_no_warning(in_city, administrator):
    key = make_key(in_city, "read:charging").key
    endpoint = make_endpoint(in_city, URL, application=key.application)
    administrator.post(admin_url(endpoint, "check"))
    revoke_key(key, actor=ACTOR)
    send_due()
    make_key(in_city, "read:charging", application=key.application)

    assert "Receiver check Not sent" in text_of(administrator.get(admin_url(endpoint)))
    assert attention_of(administrator) == {}


@pytest.mark.parametrize(("status", "cause"), [(401, "current secret?"), (500, "ran into an error"), (404, "this URL")])
def test_the_receiver_check_names_the_cause_that_fits_the_answer(city, administrator, receivers, status, cause):
    endpoint = make_endpoint(city, receivers(answer(status)).url)
    administrator.post(admin_url(endpoint, "check"))
    send_due()

    text = text_of(administrator.get(admin_url(endpoint)))

    assert (cause in text, "proves nothing yet" in text) == (True, True)
    assert ("current secret" in text) == (status == 401)


def test_a_rotation_during_an_overlap_offers_only_what_it_will_do(city, administrator):
    endpoint = make_endpoint(city, URL)
    page = admin_url(endpoint, "rotate")
    administrator.post(page, {"overlap": 7})
    end = reloaded(endpoint).overlap_ends_at

    text = text_of(administrator.get(page))
    assert (f"{end.astimezone(city.zone):%H:%M:%S}, as planned" in text, "30 days" in text) == (True, False)
    assert errors_of(administrator.post(page, {"overlap": 30}))
    assert secret_in(administrator.post(page, {"overlap": 1})) == reloaded(endpoint).secret
    assert reloaded(endpoint).overlap_ends_at == end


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


def test_what_a_disabled_endpoint_missed_is_sent_on_request(city, administrator, receiver):
    endpoint = make_endpoint(city, receiver.url)
    administrator.post(admin_url(endpoint, "disable"))
    events = [publish_in(city).public_id for _ in range(3)]
    administrator.post(admin_url(endpoint, "recover"))
    assert "has missed 3 events" in text_of(administrator.post(admin_url(endpoint, "enable"), follow=True))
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


def test_headers_are_added_replaced_and_removed_but_never_shown_or_split(city, administrator):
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


@pytest.mark.parametrize("page", ["edit", "headers", "enable", "recover"])
def test_a_form_opened_before_the_server_changed_is_shown_again(in_city, administrator, page):
    endpoint = make_endpoint(in_city, URL)
    if page == "enable":
        disable_endpoint(endpoint, actor=ACTOR)
    form = entries_of(administrator.get(admin_url(endpoint, page)))

    update_endpoint(endpoint, url="https://127.0.0.2/", actor=ACTOR)

    assert administrator.post(admin_url(endpoint, page), form).status_code == 409


@pytest.mark.parametrize("page", ["rotate", "expire"])
def test_a_form_opened_before_another_rotation_changes_no_secret(in_city, administrator, page):
    endpoint = rotate_secret(make_endpoint(in_city, URL), actor=ACTOR)
    form = entries_of(administrator.get(admin_url(endpoint, page)))

    rotate_secret(endpoint, actor=ACTOR)

    assert administrator.post(admin_url(endpoint, page), form).status_code == 409
    assert (reloaded(endpoint).secret, reloaded(endpoint).previous_secret) == (
        endpoint.secret,
        endpoint.previous_secret,
    )


def test_the_list_shows_the_status_and_sorts_by_every_column(city, administrator):
    make_endpoint(city, URL)

    for column in range(6):
        assert 'class="badge good">Enabled<' in administrator.get(LIST, {"o": column}).text


def test_a_step_that_a_colleague_has_just_taken_says_so(city, administrator):
    endpoint = make_endpoint(city, "https://127.0.0.1/hook")

    def answer_to(page):
        return text_of(administrator.post(admin_url(endpoint, page), follow=True))

    assert "is not disabled, so nothing was changed" in answer_to("enable")
    assert "No old secret signs any more" in answer_to("expire")
    assert "The endpoint is disabled." in answer_to("disable")
    assert "is already disabled, so nothing was changed" in answer_to("disable")
