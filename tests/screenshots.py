"""Takes the pictures in docs/images from the demo, after giving its first city some vendors and a past."""

import json
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta

import requests
from playwright.sync_api import sync_playwright

from tests.support.processes import ROOT, Processes, wait_for
from tests.support.receiver import Receiver, answer

CITY = "musterstadt"
# The charts cover 30 days, so their bars are made up. All else is what the product did.
FILL_CHARTS = f"""
import random
from datetime import timedelta
from django.utils import timezone
from tenants.context import all_cities
from webhooks.models import Endpoint, HourlyStatistics

random.seed(1)
hour = timezone.now().replace(minute=0, second=0, microsecond=0)
with all_cities():
    endpoint = Endpoint.objects.filter(municipality__slug="{CITY}").first()
    HourlyStatistics.objects.bulk_create(
        HourlyStatistics(
            municipality_id=endpoint.municipality_id,
            endpoint=endpoint,
            hour=hour - timedelta(hours=ago),
            succeeded=random.randint(20, 60),
            retried=random.randint(10, 30) if 230 < ago < 250 else 0,
        )
        for ago in range(1, 30 * 24)
    )
"""


def in_days(days):
    return (datetime.now(UTC) + timedelta(days)).isoformat()


def vendors(receiver_url):
    """Lines for `importdata`. Each vendor gives the overview something to report."""

    def line(kind, **fields):
        return json.dumps({"object": kind, "city": CITY, **fields}) + "\n"

    def key(application, scopes, **fields):
        text = f"st_live_{secrets.token_hex(8)}_{secrets.token_hex(22)[:43]}"
        return line("api_key", application=application, scopes=scopes, key=text, **fields)

    return [
        line("application", name="Mobilitäts-App", agreement_reference="AVV 17", agreement_ends_at=in_days(20)),
        key("Mobilitäts-App", ["read:schedule", "read:bookings:pii"], expires_at=in_days(9), last_used_at=in_days(0)),
        line("application", name="Stadtwerke"),
        key("Stadtwerke", ["read:charging", "write:webhooks"], last_used_at=in_days(-2)),
        line("webhook_endpoint", application="Stadtwerke", description="Abrechnung", url=receiver_url),
    ]


def set_scene(processes, demo, receiver):
    """Imports the vendors, and publishes an event that one of their receivers refuses."""

    def run(*arguments):
        result = processes.run(*arguments, STADTTOR_DATA_DIR=str(processes.folder / "data/demo"))
        assert result.returncode == 0, result.stderr

    (processes.folder / "vendors.jsonl").write_text("".join(vendors(receiver.url)))
    run("importdata", "vendors.jsonl")
    run("shell", "--command", FILL_CHARTS)
    key = re.search(r"Bearer (\w+)", demo.log.read_text())[1]
    event = {"type": "session.settled", "data": {"id": "ses_1", "object": "session"}}
    requests.post(f"{demo.url}/v1/events", json=event, headers={"Authorization": f"Bearer {key}"}).raise_for_status()
    wait_for(lambda: receiver.requests, what="the webhook")


def take_pictures(page, welcome):
    def take(name):
        png = subprocess.run(["pngquant", "--strip", "-"], input=page.screenshot(), stdout=subprocess.PIPE, check=True)
        (ROOT / f"docs/images/{name}.png").write_bytes(png.stdout)

    def open_from_menu(name):
        page.get_by_role("navigation").get_by_role("link", name=name, exact=True).click()

    name, password = re.search(r"login: (\S+)  password: (\S+)", welcome).groups()
    page.goto("/admin/")
    page.locator("[name=username]").fill(name)
    page.locator("[name=password]").fill(password)
    page.keyboard.press("Enter")

    open_from_menu("API keys")
    take("keys")
    open_from_menu("Overview")
    take("dashboard")
    open_from_menu("Deliveries")
    page.get_by_role("row").filter(has_text="Abrechnung").get_by_role("link").first.click()
    take("delivery")


def main():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not (chromium and shutil.which("pngquant")):
        sys.exit("The screenshots need Chromium and pngquant on the PATH.")
    with (
        tempfile.TemporaryDirectory() as folder,
        Processes(folder) as processes,
        Receiver(answer(503, b"<h1>Service Unavailable</h1>")) as receiver,
        sync_playwright() as playwright,
    ):
        demo = processes.listen("demo")
        wait_for(lambda: "/api/v1/events" in demo.log.read_text(), what="the welcome")
        set_scene(processes, demo, receiver)
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(base_url=demo.url, locale="en", viewport={"width": 1280, "height": 940})
        take_pictures(page, demo.log.read_text())


if __name__ == "__main__":
    main()
