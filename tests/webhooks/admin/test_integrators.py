"""What an integrator can do to their application's endpoints and keys, and that it never goes beyond those keys."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from apikeys.keys import revoke_key
from tenants.admin.display import admin_url
from tenants.cities import update_city
from tenants.context import city_context
from tenants.models import AuditEntry
from tests.support.admin import attention_of, entries_of, errors_of, reloaded, secret_in, text_of
from tests.support.factories import ACTOR, make_application, make_key
from tests.support.integrators import INTEGRATOR, make_integrator
from tests.support.people import signed_in
from tests.support.walks import rows_of
from tests.support.webhooks import fail
from webhooks import publish
from webhooks.deliveries.log import matching
from webhooks.endpoints.editing import create_endpoint
from webhooks.events import catalog
from webhooks.models import Delivery, Endpoint

ADD, URL = "/admin/webhooks/endpoint/add/", "https://127.0.0.1/hook"


@pytest.fixture
def key(city):
    return make_key(city, "read:charging").key


@pytest.fixture
def integrator(key):
    return signed_in(make_integrator(key.application))


def endpoint_of(application, **values):
    with city_context(application.municipality_id):
        return create_endpoint(url=URL, application=application, actor=ACTOR, **values)


def send(client, url, /, **changes):
    return client.post(url, {**entries_of(client.get(url)), **changes})


def start_session(city, name="ses_secret"):
    with city_context(city):
        publish("session.started", {"id": name, "object": "session"})


def a_type_of(scope):
    return next(known.name for known in catalog.webhook_types() if known.catalog.read_scope == scope)


def test_they_add_change_resend_and_delete(city, key, integrator):
    assert secret_in(send(integrator, ADD, url=URL, events=["*"])).startswith("whsec_")
    [endpoint] = rows_of(Endpoint, city)
    assert (endpoint.application_id, endpoint.scopes) == (key.application_id, ["read:charging"])

    send(integrator, admin_url(endpoint, "edit"), description="Ours")
    start_session(city)
    fail(endpoint)
    ticked = [row.pk for row in rows_of(Delivery, city)]
    integrator.post("/admin/webhooks/delivery/", {"action": "resend", "index": 0, "_selected_action": ticked})
    send(integrator, admin_url(endpoint, "delete"))

    with city_context(city):
        done = AuditEntry.objects.filter(actor=INTEGRATOR).order_by("id").values_list("action", flat=True)
        assert list(done) == ["endpoint.created", "endpoint.changed", "delivery.resent", "endpoint.deleted"]


def test_an_endpoint_is_always_a_webhook_of_their_application(city, key, integrator):
    other = make_application(city, "Other")
    endpoint = endpoint_of(key.application)

    for application in ("", other.pk):
        assert list(errors_of(send(integrator, ADD, url=URL, events=["*"], application=application))) == ["application"]
        send(integrator, admin_url(endpoint, "edit"), application=application, kind="mail")
    assert integrator.get("/admin/webhooks/endpoint/notify/?kind=mail").status_code == 403

    assert [(one.application_id, one.kind) for one in rows_of(Endpoint, city)] == [(key.application_id, "webhook")]


def test_an_endpoint_gains_no_scope_that_the_keys_of_its_mode_lack(city, key, integrator):
    make_key(city, "read:participation", livemode=False)
    foreign, endpoint = a_type_of("read:participation"), endpoint_of(key.application)
    edit = admin_url(endpoint, "edit")

    assert "needs these scopes" in errors_of(send(integrator, ADD, url=URL, events=[foreign]))["events"][0]
    assert list(errors_of(send(integrator, edit, events=[foreign]))) == ["events"]
    for scope in catalog.reading_scopes() - {"read:charging"}:
        assert list(errors_of(send(integrator, edit, scopes=[scope]))) == ["scopes"]
    assert [one.scopes for one in rows_of(Endpoint, city)] == [["read:charging"]]

    make_key(city, "read:participation")
    send(integrator, edit, events=[foreign])
    assert reloaded(endpoint).scopes == ["read:charging", "read:participation"]


def test_without_a_key_they_mend_the_url_but_add_no_endpoint_and_probe_with_no_filter(city, key, integrator):
    edit = admin_url(endpoint := endpoint_of(key.application), "edit")
    with city_context(city):
        revoke_key(key, actor=ACTOR)

    assert "Ask the city" in errors_of(send(integrator, ADD, url=URL, events=["*"]))["livemode"][0]
    assert "Ask the city" in errors_of(send(integrator, edit, filter='{"data.id": {"prefix": "ses_s"}}'))["filter"][0]
    send(integrator, edit, url=f"{URL}/new")
    assert (reloaded(endpoint).url, reloaded(endpoint).scopes) == (f"{URL}/new", ["read:charging"])


@pytest.mark.parametrize("loss", ["key", "plan"])
def test_an_events_data_shows_only_while_a_key_could_read_it(city, key, integrator, loss):
    endpoint_of(key.application)
    make_key(city, "read:charging", livemode=False)
    start_session(city)
    [delivery] = rows_of(Delivery, city)

    def shown():
        pages = [integrator.get(admin_url(delivery, name)) for name in ("change", "calculator")]
        for wish in ("", "session.started"):
            pages.append(integrator.post("/admin/webhooks/endpoint/preview/", {"events": ["*"], "preview_type": wish}))
        assert {page.status_code for page in pages} == {200}
        return {"ses_secret" in page.text for page in pages}

    assert shown() == {True}
    with city_context(city):
        revoke_key(key, actor=ACTOR) if loss == "key" else update_city(city, actor=ACTOR, api_override=False)
    assert shown() == {False}
    assert "The body is hidden" in text_of(integrator.get(admin_url(delivery)))


def test_they_revoke_a_leaked_key_and_stop_the_endpoint_that_it_made(city, key, integrator):
    endpoint = endpoint_of(key.application, key_id=key.id)

    send(integrator, admin_url(key, "revoke"), reason="Leaked", endpoints=[endpoint.pk])

    assert (reloaded(key).revoked_by, reloaded(endpoint).disabled_by) == (INTEGRATOR, "request")


def test_their_overview_counts_only_their_own_refused_keys_and_waiting_deliveries(city, key, integrator):
    def wait_long():
        start_session(city)
        with city_context(city):
            Delivery.objects.update(next_attempt_at=timezone.now() - timedelta(hours=1))
        return any("no worker" in text for text in attention_of(integrator).values())

    endpoint_of(make_key(city, "read:charging", application="Other").key.application)
    assert not wait_long()
    endpoint_of(key.application)
    assert wait_long()

    with city_context(city):
        update_city(city, actor=ACTOR, api_override=False)
    assert any("1 key is refused" in text for text in attention_of(integrator).values())


def test_the_log_of_several_endpoints_pages_as_one(city, key):
    chance = random.Random(17)
    endpoints = [endpoint_of(key.application) for _ in range(4)]
    for number in range(12):
        start_session(city, f"ses_{number}")
        if chance.random() < 0.3:
            fail(chance.choice(endpoints))

    with city_context(city):
        for _ in range(20):
            chosen = [one.id for one in chance.sample(endpoints, chance.randint(0, 4))]
            status, size = chance.choice(["", "failed", "pending"]), chance.randint(1, 9)
            wanted = {"status": status, "event": chance.choice(["", "session.started"])}
            found = []
            while page := matching(size, chosen, found[-1] if found else None, **wanted)[0]:
                found += page
            expected = Delivery.objects.filter(endpoint__in=chosen, status__startswith=status).order_by("-id")
            assert found == [one.id for one in expected]
