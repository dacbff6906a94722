"""The nginx configuration of docs/deployment.md, in front of `web` and two workers."""

import re

import pytest
import requests
from django.conf import global_settings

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

    assert (home.url, city.name in home.text) == (f"{base}/admin/", True)
    assert "Strict-Transport-Security" in home.headers
    assert all(cookie.secure for cookie in session.cookies)
