"""Chromium on a live server. A test fails if a page throws, breaks the CSP or asks a third party."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.people import signed_in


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
    """`open_page(user)` is a German tab signed in as that person. Other options go to Playwright's context."""
    settings.STADTTOR_BASE_URL = live_server.url
    contexts, problems = [], []

    def open_page(user=None, **options):
        context = browser.new_context(**{"base_url": live_server.url, "locale": "de-DE", **options})
        contexts.append(context)
        if user:
            session = signed_in(user).cookies[settings.SESSION_COOKIE_NAME]
            context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(live_server.url) or problems.append(sent.url))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []
