"""docs/deployment.md: its settings file, and its nginx configuration in front of `web` and two workers."""

import re

import pytest
import requests
from django.conf import global_settings

from tests.support import guides
from tests.support.installations import as_new_role
from tests.support.people import PASSWORD, make_member
from tests.support.processes import Processes, free_port, wait_for
from tests.support.proxy import NGINX, start_nginx
from tests.support.webhooks import SESSION, subscribe

TOKEN = "a-token-for-the-scraper"


@pytest.mark.skipif(not NGINX, reason="needs nginx")
def test_behind_the_proxy_with_two_workers(processes, tmp_path, city, vendor, receiver, settings):
    settings.PASSWORD_HASHERS = global_settings.PASSWORD_HASHERS  # the server's
    port, user = free_port(), make_member(city)
    subscribe(vendor, receiver.url)
    base = f"https://127.0.0.1:{port}"
    processes.environment |= {"STADTTOR_BASE_URL": base, "STADTTOR_METRICS_TOKEN": TOKEN}
    web, workers = processes.listen(), [processes.start("worker") for _ in range(2)]

    with Processes(tmp_path) as proxy, requests.Session() as session:
        session.trust_env, session.verify = False, start_nginx(proxy, port, web.url)
        key, scraper = ({"Authorization": f"Bearer {token}"} for token in (vendor.token, TOKEN))
        batch = {"events": [{"type": "session.started", "data": SESSION}] * 200}

        wait_for(lambda: "stadttor_workers 2.0" in session.get(f"{base}/metrics", headers=scraper).text, 90)
        published = session.post(f"{base}/v1/events/batch", json=batch, headers=key).json()["data"]
        workers[0].terminate()
        assert workers[0].wait() == 0
        published += session.post(f"{base}/v1/events/batch", json=batch, headers=key).json()["data"]
        wait_for(lambda: "stadttor_backlog 0.0" in session.get(f"{base}/metrics", headers=scraper).text, 90)
        assert sorted(request.event_id for request in receiver.requests) == sorted(event["id"] for event in published)
        assert session.get(f"{base}/readyz").status_code == 200
        assert session.post(f"{base}/v1/events", b" " * 9_000_000, headers=key).json()["error"]["code"] == "TOO_LARGE"
        assert [session.post(f"{base}/v1/events", b" " * 8_000_000).status_code for _ in range(10)] == [401] * 10

        form = session.get(f"{base}/admin/")
        login = {"username": user.email, "password": PASSWORD}
        login["csrfmiddlewaretoken"] = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form.text)[1]
        home = session.post(form.url, login, headers={"Origin": base})

    assert (home.url, city.name in home.text) == (f"{base}/admin/city/{city.slug}/", True)
    assert "Strict-Transport-Security" in home.headers
    assert all(cookie.secure for cookie in session.cookies)


@pytest.mark.skipif(not NGINX, reason="needs nginx")
def test_the_proxy_logs_no_link_while_web_is_down(tmp_path):
    port = free_port()
    with Processes(tmp_path) as proxy, requests.Session() as session:
        session.trust_env, session.verify = False, start_nginx(proxy, port, f"http://127.0.0.1:{free_port()}")
        link = f"https://127.0.0.1:{port}/account/invitation/a-live-token/"

        assert session.get(link, headers={"Referer": link}).status_code == 502
        wait_for(lambda: " 502 " in (tmp_path / "stadttor.log").read_text())

    assert [log.name for log in tmp_path.glob("*.log") if "a-live-token" in log.read_text()] == []


@pytest.mark.postgresql
def test_the_settings_file_serves_the_shell_and_the_secret_key_can_be_changed(tmp_path):
    steps = [
        "systemctl() { :; }",
        *guides.blocks("deployment.md", "Settings", "sh"),
        "cp /etc/stadttor.env before.env",
        *guides.blocks("security.md", "Rotating the secret key", "sh"),
        "unset STADTTOR_OLD_SECRET_KEY; stadttor createcity astadt",
        "set -a; . ./before.env; stadttor listcities || true",
    ]
    with as_new_role(tmp_path) as installation:
        url = installation.environment.pop("DATABASE_URL") + "?sslmode=prefer&sslrootcert=/etc/ssl/stadttor/ca.pem"
        script = re.sub(r"postgres://stadttor:[\w@.:/]+", url, "\n".join(steps))
        script = script.replace("/etc/stadttor.env", "./stadttor.env").replace("/opt/stadttor/bin/", "")
        script = script.replace("/var/lib/stadttor", "./data")
        script = script.replace("createsuperuser", "createsuperuser --noinput --username root --email r@example.org")

        output = guides.follow(installation, script)

    assert re.search(r"created successfully.*recomputed: 0.*slug: astadt.*SECRET_KEY is not the one", output, re.DOTALL)
    assert not (tmp_path / "data").exists()  # where a SQLite file would have been made
