from datetime import timedelta

import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apikeys.keys import revoke_key
from tenants.admin.display import admin_url
from tests.support.admin import attention_of, text_of
from tests.support.factories import ACTOR, in_days, make_api, make_application, make_key
from tests.support.receiver import answer
from tests.support.webhooks import (
    SESSION,
    deliveries_of,
    fail,
    make_endpoint,
    pretend_worker_runs,
    publish_in,
    send_due,
)
from webhooks.endpoints.editing import disable_endpoint, enable_endpoint
from webhooks.models import HourlyStatistics

URL = "https://127.0.0.1/hook"


def charging_endpoint(city, key):
    return make_endpoint(city, URL, application=key.application, scopes=["read:charging"])


def test_an_empty_city_sees_first_steps_until_a_key_is_in_use(city, administrator):
    assert "Add an application" in text_of(administrator.get("/admin/"))
    make_api(city).get("me")
    assert "First steps" not in text_of(administrator.get("/admin/"))


def test_what_is_about_to_end_leads_to_its_fix(city, administrator, viewer):
    application = make_application(city, agreement_reference="AVV", agreement_ends_at=in_days(20))
    key = make_key(city, expires_at=in_days(10)).key
    make_key(city, expires_at=in_days(60))

    assert set(attention_of(administrator)) == {admin_url(key, "rotate"), admin_url(application, "edit")}
    assert set(attention_of(viewer)) == {admin_url(key), admin_url(application)}


def test_a_key_that_an_endpoint_depends_on_is_not_unused(city, administrator):
    with time_machine.travel(in_days(-91)):
        idle, needed, busy = (make_api(city, "read:charging", application=name) for name in "ABC")
    charging_endpoint(city, needed.key)
    busy.get("me")

    assert list(attention_of(administrator)) == [admin_url(idle.key, "revoke")]


def test_failing_and_suspended_endpoints_need_attention_and_paused_ones_do_not(in_city, administrator):
    key = make_key(in_city, "read:charging").key
    failing, paused = make_endpoint(in_city, URL), make_endpoint(in_city, URL)
    suspended = charging_endpoint(in_city, key)
    fail(failing)
    disable_endpoint(paused, actor=ACTOR)
    revoke_key(key, actor=ACTOR)

    items = attention_of(administrator)

    assert set(items) == {admin_url(failing), admin_url(suspended)}
    assert "no valid key" in items[admin_url(suspended)]


def test_held_events_become_urgent_before_they_are_deleted(in_city, administrator):
    def items():
        return [(item.url, item.urgent) for item in administrator.get("/admin/", follow=True).context["attention"]]

    endpoint = disable_endpoint(make_endpoint(in_city, URL), actor=ACTOR)
    publish_in(in_city)
    assert items() == [(f"{admin_url(endpoint)}#missed", False)]

    with time_machine.travel(in_days(-24)):
        publish_in(in_city)
    assert items() == [(f"{admin_url(endpoint)}#missed", True)]
    enable_endpoint(endpoint, actor=ACTOR)
    assert items() == [(admin_url(endpoint, "recover"), True)]


def test_pages_say_so_while_no_worker_is_running(city, administrator):
    endpoint = make_endpoint(city, URL)
    with time_machine.travel(timezone.now() - timedelta(minutes=2)):
        publish_in(city)
    [delivery] = deliveries_of(city)

    def warnings():
        pages = [
            administrator.post(admin_url(endpoint, "test"), follow=True),
            administrator.get(admin_url(delivery)),
            administrator.get("/admin/webhooks/delivery/", follow=True),
            administrator.get("/admin/webhooks/delivery/live/", follow=True),
        ]
        return {"no worker is running" in text for text in (*map(text_of, pages), str(attention_of(administrator)))}

    assert warnings() == {True}
    assert "1 event is queued" in text_of(administrator.post(admin_url(delivery, "resend"), follow=True))
    pretend_worker_runs()
    assert warnings() == {False}


def test_the_charts_add_up_attempts_by_outcome(in_city, administrator, operator, receiver):
    endpoint = make_endpoint(in_city, receiver.url)
    receiver.script.append(answer(500))
    for _ in range(3):
        publish_in(in_city)
    send_due()
    HourlyStatistics.objects.create(endpoint=endpoint, hour=in_days(-10), succeeded=1000, failed=1)
    HourlyStatistics.objects.create(endpoint=endpoint, hour=in_days(-31), succeeded=7)

    text = text_of(administrator.get("/admin/"))

    assert "Last 24 hours Delivered: 2Failed attempt: 1Given up: 0" in text
    assert "Last 30 days Delivered: 1,002Failed attempt: 1Given up: 1" in text
    queue = text_of(operator.get("/operator/"))
    assert all(part in queue for part in ("No worker is running", "Pending deliveries1", "Delivered2"))


def test_the_activity_panel_has_only_the_latest_reading_of_an_object_and_only_briefly(city, administrator):
    for energy in (4100, 4200):
        publish_in(city, "session.updated", SESSION | {"energy_wh": energy})

    text = text_of(administrator.get("/admin/webhooks/delivery/live/"))
    assert ("4100" in text, "energy_wh 4200" in text) == (False, True)
    with time_machine.travel(timezone.now() + timedelta(minutes=16)):
        assert "4200" not in text_of(administrator.get("/admin/webhooks/delivery/live/"))


def test_the_number_of_queries_does_not_grow_with_what_needs_attention(city, administrator):
    def queries_after_adding(names):
        for name in names:
            make_application(city, name, agreement_reference="AVV", agreement_ends_at=in_days(5))
            end = in_days(5)
            with time_machine.travel(in_days(-91)):
                endpoint = charging_endpoint(city, make_key(city, "read:charging", application=name).key)
                make_key(city, application=name, expires_at=end)
            publish_in(city)
            fail(endpoint)
        counts = []
        for path in ("", "apikeys/application/", "apikeys/apikey/", "webhooks/endpoint/", "webhooks/delivery/"):
            with CaptureQueriesContext(connection) as queries:
                administrator.get(f"/admin/{path}")
            counts.append(len(queries))
        return counts

    assert queries_after_adding("A") == queries_after_adding("BCD")
    assert len(attention_of(administrator)) == 20
