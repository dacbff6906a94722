from datetime import UTC, datetime, timedelta

import pytest
import requests
import time_machine
from django.db import OperationalError, connection
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from tenants import totals
from tenants.models import Subtotal
from tests.support.processes import wait_for
from tests.support.receiver import answer
from tests.support.webhooks import deliveries_of, publish_in, send_due, subscribe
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


@pytest.mark.parametrize("path", ["/readyz", "/readyz?only=web"])
def test_readiness_without_a_database(db, client, path):
    def fail(*_arguments):
        raise OperationalError

    with connection.execute_wrapper(fail):
        response = client.get(path)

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


def test_histograms_put_each_attempt_into_its_bucket(city, vendor, receiver, scrape):
    subscribe(vendor, receiver.url)
    with time_machine.travel(datetime(2027, 3, 4, 12, tzinfo=UTC), tick=False) as clock:
        for seconds in (60, 61, 4000):
            publish_in(city)
            clock.shift(seconds)
            send_due()
    figures = scrape()

    delays = [figures[f"attempt_delay_seconds_bucket {bound}"] for bound in ("30.0", "60.0", "300.0", "3600.0", "+Inf")]
    assert (delays, figures["attempt_delay_seconds_sum"]) == ([0, 1, 2, 2, 3], 4121)
    durations = [delivery.attempts[0]["duration_ms"] for delivery in deliveries_of(city)]
    assert figures["attempt_duration_seconds_sum"] == sum(durations) / 1000
    for bound in (5, 25, 100, 30_000):
        assert figures[f"attempt_duration_seconds_bucket {bound / 1000}"] == sum(one <= bound for one in durations)


def test_counters_outlive_processes_endpoints_and_housekeeping(city, vendor, receiver, scrape):
    def counters():
        return {name: value for name, value in scrape().items() if name.startswith("attempt")}

    endpoint = subscribe(vendor, receiver.url)
    with time_machine.travel(timezone.now()) as clock:
        for _process in range(3):
            totals._source.cache_clear()
            publish_in(city)
            send_due()
            before = counters()
            clock.shift(timedelta(hours=2))
            totals.merge_old_rows()
            assert counters() == before
        vendor.delete(endpoint["path"])
        clock.shift(timedelta(days=40))
        retention.clean_up()

        assert counters() == before
    assert before["attempts_total succeeded"] == 3
    assert Subtotal.objects.filter(name="attempts.succeeded").count() == 1


def test_a_load_balancer_hears_nothing_of_the_workers(db, client):
    assert [client.get(path).status_code for path in ("/readyz", "/readyz?only=web")] == [503, 200]


def test_probes_answer_over_plain_http_behind_a_tls_proxy(processes):
    web = processes.listen(STADTTOR_BASE_URL="https://api.example.org", STADTTOR_METRICS_TOKEN=TOKEN)

    def status(path):
        return requests.get(web.url + path, headers={"Authorization": f"Bearer {TOKEN}"}, allow_redirects=False)

    assert [status(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200, 503, 200]
