from datetime import UTC, datetime, timedelta

import pytest
import requests
import time_machine
from django.db import OperationalError, connection
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import wait_for
from tests.support.receiver import answer
from tests.support.webhooks import publish_in, send_due, subscribe
from webhooks.deliveries import retention

TOKEN = "a-token-for-the-scraper"


@pytest.fixture
def scrape(client, settings):
    settings.STADTTOR_METRICS_TOKEN = TOKEN

    def scrape():
        text = client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return {" ".join([s.name.removeprefix("stadttor_"), *s.labels.values()]): s.value for s in samples}

    return scrape


def test_health_needs_no_database_and_no_known_host_name(client):
    assert client.get("/healthz", headers={"Host": "10.0.0.7:8000"}).json() == {"status": "ok"}


def test_readiness_follows_a_real_worker(processes, client):
    assert client.get("/readyz").json() == {"status": "no_worker"}

    worker = processes.start("worker")
    wait_for(lambda: client.get("/readyz").status_code == 200, 90)
    processes.kill(worker)

    with time_machine.travel(timezone.now() + timedelta(seconds=31)):
        assert client.get("/readyz").status_code == 503


def test_readiness_without_a_database(db, client):
    def fail(*_arguments):
        raise OperationalError

    with connection.execute_wrapper(fail):
        response = client.get("/readyz")

    assert (response.status_code, response.json()) == (503, {"status": "no_database"})


def test_metrics_are_off_without_a_token(client):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", f"Basic {TOKEN}", "Bearer ä"])
def test_metrics_need_the_token(client, scrape, header):
    assert client.get("/metrics", headers={"Authorization": header}).status_code == 401


def test_metrics_show_backlog_outcomes_and_latency(city, vendor, receivers, scrape):
    with time_machine.travel(datetime(2027, 3, 4, 12, tzinfo=UTC)) as clock:
        for status in (200, 500):
            subscribe(vendor, receivers(answer(status)).url)
        publish_in(city)
        clock.shift(100)
        before = scrape()
        send_due()
        after = scrape()

    assert (before["backlog"], before["oldest_due_seconds"] >= 100) == (2, True)
    assert (after["backlog"], after["oldest_due_seconds"], after["workers"]) == (1, 0, 0)
    assert [after[f"attempts_total {outcome}"] for outcome in ("succeeded", "retried", "failed")] == [1, 1, 0]
    assert after["attempt_delay_seconds_count"] == 2
    assert after["attempt_delay_seconds_sum"] >= 200


def test_counters_never_fall_except_to_zero_with_a_new_start_time(city, vendor, receiver, scrape):
    with time_machine.travel(datetime(2027, 3, 4, 0, 1, tzinfo=UTC)) as clock:
        endpoint = subscribe(vendor, receiver.url)
        publish_in(city)
        send_due()
        vendor.delete(endpoint["path"])
        clock.shift(timedelta(hours=23, minutes=50))
        retention.clean_up()
        evening = scrape()
        clock.shift(timedelta(minutes=10))
        morning = scrape()

    assert (evening["attempts_total succeeded"], morning["attempts_total succeeded"]) == (1, 0)
    assert morning["attempts_created succeeded"] - evening["attempts_created succeeded"] == 24 * 3600


def test_probes_answer_over_plain_http_behind_a_tls_proxy(processes):
    web = processes.listen(STADTTOR_BASE_URL="https://api.example.org", STADTTOR_METRICS_TOKEN=TOKEN)

    def status(path):
        return requests.get(web.url + path, headers={"Authorization": f"Bearer {TOKEN}"}, allow_redirects=False)

    assert [status(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200, 503, 200]
