"""Chromium on a live server. A test fails if a page throws, breaks the CSP or asks a third party.

On PostgreSQL the server stands behind the https proxy of docs/deployment.md, as it does in production.
"""

import os
import runpy
import shutil

import pytest
from django.db import connection
from django.test import override_settings
from playwright.sync_api import sync_playwright
from pytest_django.live_server_helper import LiveServer

from tests.support.people import signed_in
from tests.support.processes import ROOT, Processes, free_port
from tests.support.proxy import NGINX, start_nginx


def settings_for(base_url):
    """The settings in which the product differs with this base URL."""
    plain = runpy.run_path(str(ROOT / "project/settings.py"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STADTTOR_BASE_URL", base_url)
        public = runpy.run_path(str(ROOT / "project/settings.py"))
    return {name: value for name, value in public.items() if name.isupper() and value != plain.get(name)}


class ProxiedServer(LiveServer):
    url = None

    def __init__(self, proxy):
        port = free_port()
        self.url = f"https://127.0.0.1:{port}"
        self.settings = settings_for(self.url)
        with override_settings(**self.settings):
            super().__init__("127.0.0.1")
        # The server's middleware has read this by now. The test client, which speaks no https, must not.
        del self.settings["SECURE_SSL_REDIRECT"]
        self.ca_file = start_nginx(proxy, port, f"http://127.0.0.1:{self.thread.port}")


@pytest.fixture(scope="package")
def live_server(tmp_path_factory):
    is_proxied = connection.vendor == "postgresql"
    if is_proxied and not NGINX:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs nginx")
    with Processes(tmp_path_factory.mktemp("proxy")) as proxy:
        server = ProxiedServer(proxy) if is_proxied else LiveServer("localhost")
        yield server
        server.stop()


@pytest.fixture(autouse=True)
def _public_address(live_server, settings, monkeypatch):
    settings.STADTTOR_BASE_URL = live_server.url
    if isinstance(live_server, ProxiedServer):
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", live_server.ca_file)
        for name, value in live_server.settings.items():
            setattr(settings, name, value)


@pytest.fixture(scope="module")
def browser(django_db_setup):
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not path:
        pytest.skip("needs Chromium on the PATH")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright keeps an event loop in this thread
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def open_page(browser, live_server, settings):
    """`open_page(user)` is a German tab signed in as that person, which may also go to `other_site`.

    Other options go to Playwright's context.
    """
    contexts, problems = [], []

    def open_page(user=None, other_site=None, **options):
        defaults = {"base_url": live_server.url, "locale": "de-DE", "ignore_https_errors": True}
        context = browser.new_context(**defaults | options)
        contexts.append(context)
        if user:
            session = signed_in(user).cookies[settings.SESSION_COOKIE_NAME]
            context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        sites = (live_server.url, other_site or live_server.url)
        page.on("request", lambda sent: sent.url.startswith(sites) or problems.append(sent.url))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []
