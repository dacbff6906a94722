import json
from datetime import timedelta

from django.utils import timezone

from tests.support.admin import text_of
from tests.support.webhooks import SESSION, publish_in
from webhooks.events import readings


def shown():
    return sorted(reading.object_id for reading in readings.current())


def test_a_session_that_stops_leaves_the_dashboard(in_city, administrator):
    publish_in(in_city, "session.updated")
    publish_in(in_city, "session.started")
    assert "Going on right now" in text_of(administrator.get("/admin/", follow=True))

    publish_in(in_city, "session.stopped")

    assert "Going on right now" not in text_of(administrator.get("/admin/", follow=True))


def test_an_end_concerns_only_its_own_object_and_mode(in_city):
    for name in ("ses_1", "ses_2", "ses_3"):
        publish_in(in_city, "session.updated", SESSION | {"id": name})

    publish_in(in_city, "session.failed", SESSION | {"id": "ses_1"})
    publish_in(in_city, "session.stopped", SESSION | {"id": "ses_2"}, livemode=False)
    publish_in(in_city, "session.stopped", SESSION | {"id": "x" * 255})

    assert shown() == ["ses_2", "ses_3"]


def test_a_late_reading_stays_hidden_and_a_new_one_shows(in_city):
    publish_in(in_city, "session.stopped", external_id="end")
    publish_in(in_city, "session.updated", occurred_at=timezone.now() - timedelta(seconds=5))
    assert shown() == []

    publish_in(in_city, "session.updated", SESSION | {"energy_wh": 1})
    publish_in(in_city, "session.stopped", external_id="end")  # a repeat, which is no new end
    assert [json.loads(reading.data)["energy_wh"] for reading in readings.current()] == [1]


def test_an_end_in_the_same_batch_counts(in_city, vendor):
    events = [{"type": name, "data": SESSION} for name in ("session.updated", "session.stopped")]

    assert vendor.post("events/batch", {"events": events}).status_code == 201
    assert shown() == []
