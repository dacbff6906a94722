"""docs/deployment.md: a real Prometheus scrapes `web` with the guide's configuration, and evaluates its rules."""

import re
import shutil
import subprocess
from datetime import timedelta

import pytest
import requests
import time_machine
from django.utils import timezone
from django_q.models import Task

from tenants.context import city_context
from tenants.models import QueuedMail
from tests.support import guides
from tests.support.processes import Processes, free_port, is_listening, wait_for
from tests.support.webhooks import make_endpoint, pretend_worker_runs, publish_in, send_due

TOKEN = "a-token-for-the-scraper"
PROMETHEUS, PROMTOOL = shutil.which("prometheus"), shutil.which("promtool")

pytestmark = pytest.mark.skipif(not (PROMETHEUS and PROMTOOL), reason="needs prometheus and promtool")


def promtool(*arguments, **options):
    result = subprocess.run([PROMTOOL, *arguments], capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_rule_is_set_off_by_its_cause_and_by_nothing_else(processes, tmp_path, city, receiver):
    # No worker runs, so this mail server is never called.
    web = processes.listen(STADTTOR_METRICS_TOKEN=TOKEN, EMAIL_URL=f"smtp://127.0.0.1:{receiver.port}")
    configuration, rules = guides.blocks("deployment.md", "Alerts", "yaml")
    configuration = configuration.replace("127.0.0.1:8000", web.url.removeprefix("http://"))
    (tmp_path / "prometheus.yml").write_text("global: {scrape_interval: 2s, evaluation_interval: 1s}\n" + configuration)
    (tmp_path / "stadttor-rules.yml").write_text(rules)
    (tmp_path / "stadttor-token").write_text(f"{TOKEN}\n")
    promtool("check", "config", tmp_path / "prometheus.yml")
    scraped = requests.get(f"{web.url}/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
    promtool("check", "metrics", input=scraped.text)
    port, seen, long_ago = free_port(), set(), timezone.now() - timedelta(minutes=20)

    def ask(route, **query):
        response = requests.get(f"http://127.0.0.1:{port}/api/v1/{route}", query, timeout=60)
        return response.json()["data"] if response.ok else {"alerts": [], "result": []}  # while it starts

    def expect(*names):
        """An alert is listed from the moment that its rule holds, and fires once it has held for the rule's time."""
        wanted = {f"Stadttor{name}" for name in names}
        wait_for(lambda: {alert["labels"]["alertname"] for alert in ask("alerts")["alerts"]} == wanted, 90, wanted)
        seen.update(wanted)

    with Processes(tmp_path) as monitor:
        monitor.command = (PROMETHEUS,)
        monitor.start(
            f"--web.listen-address=127.0.0.1:{port}", "--config.file=prometheus.yml", "--storage.tsdb.path=series"
        )
        wait_for(lambda: is_listening(port), 90, "Prometheus")
        expect("NoWorker")
        pretend_worker_runs()
        expect()

        with time_machine.travel(long_ago):
            make_endpoint(city, receiver.url)
            publish_in(city)
        expect("Stalled", "EndpointUnserved")
        send_due()
        expect("DeliveriesLate")
        for _ in range(5):
            publish_in(city)
        send_due()
        expect()

        with city_context(city):
            QueuedMail.objects.create(created_at=long_ago, next_attempt_at=timezone.now() + timedelta(minutes=20))
        expect("MessagesUnsent")
        Task.objects.create(id="a", func="some.job", started=long_ago, stopped=timezone.now(), success=False)
        expect("MessagesUnsent", "TasksFail")

        processes.kill(web)
        expect("Down")

    assert seen == set(re.findall(r"alert: (\w+)", rules))
