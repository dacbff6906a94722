"""The operator's title, logo and legal links."""

import email
import email.policy
import re

import pytest
from django.template.loader import render_to_string
from django.test import Client
from django.utils.html import escape

from tenants.admin.sites import city_site, operator_site
from tenants.letterhead import compose
from tenants.mail import absolute_url, send_queued_mail
from tests.support import rows, walks
from tests.support.installations import refusal_of
from tests.support.processes import Processes

TITLE = 'Müller & Söhne, "Stadt" <Portal>'
LINKS = {
    "STADTTOR_IMPRINT_URL": "https://example.org/impressum?a=1&b=2",
    "STADTTOR_PRIVACY_URL": "https://example.org/datenschutz",
    "STADTTOR_ACCESSIBILITY_URL": "https://example.org/barrierefreiheit",
}
LOGO = b"\x89PNG\r\n\x1a\n and some more"


@pytest.fixture
def face(settings, tmp_path):
    settings.STADTTOR_TITLE, settings.STADTTOR_LOGO = TITLE, tmp_path / "Logo.PNG"
    settings.STADTTOR_LOGO.write_bytes(LOGO)
    for name, url in LINKS.items():
        setattr(settings, name, url)


def lacks(page):
    title = re.search("<title>(.*)</title>", page)[1]
    wanted = ['src="/logo"', *(f'href="{escape(url)}"' for url in LINKS.values())]
    return [part for part in wanted if part not in page] + ([] if escape(TITLE) in title else ["title"])


def test_every_page_of_both_sites_has_them(face, city, administrator, operator):
    rows.fill(city, "marker")
    firsts = {
        (client, page.admin, page.name): page.url
        for client, site in ((administrator, city_site), (operator, operator_site))
        for page in walks.admin_pages(site, city)
    }
    answers = {url: client.get(url, follow=True).getvalue() for (client, *_page), url in firsts.items()}
    pages = {url: content.decode() for url, content in answers.items() if b"<html" in content[:200]}

    assert len(pages) > 50
    assert {url: lacks(page) for url, page in pages.items() if lacks(page)} == {}


@pytest.mark.parametrize(
    "path", ["/admin/login/", "/operator/login/", "/api/docs", "/api/operator/docs", "/nowhere", "/admin/login/%00"]
)
def test_pages_for_anybody_have_them(face, db, path):
    assert lacks(Client().get(path, follow=True).text) == []


def test_the_pages_for_a_fault_and_an_expired_form_have_them(face, db):
    assert lacks(render_to_string("500.html")) == []
    assert lacks(Client(enforce_csrf_checks=True).post("/admin/login/").text) == []


def test_without_settings_a_page_has_our_logo_and_no_empty_footer(db):
    page = Client().get("/admin/login/").text

    assert ("gate.svg" in page, "<footer" in page, Client().get("/logo").status_code) == (True, False, 404)


def test_the_logo_needs_no_sign_in_and_can_run_no_script(face, db):
    first = Client().get("/logo")

    assert (first.content, first["Content-Type"]) == (LOGO, "image/png")
    assert "sandbox" in first["Content-Security-Policy"]
    assert Client().get("/logo", headers={"If-None-Match": first["ETag"]}).status_code == 304


def test_the_brand_goes_on_naming_headers(face, db):
    document = Client().get("/api/v1/openapi.json")

    assert document.json()["info"]["title"] == f"{TITLE} API"
    assert "Stadttor-Signature" in document.text


def test_a_mail_has_them_and_loads_nothing(face, city, administrator, settings, mailoutbox):
    settings.STADTTOR_SENDS_MAIL = True
    administrator.post("/admin/tenants/membership/invite/", {"email": "new@astadt.example", "role": "viewer"})
    send_queued_mail()

    sent = email.message_from_bytes(mailoutbox[0].message().as_bytes(), policy=email.policy.default)
    text, page = (sent.get_body([kind]).get_content() for kind in ("plain", "html"))
    [image] = (part for part in sent.walk() if part.get_content_type() == "image/png")
    invitation = re.search(r"http://\S+", text)[0]
    assert TITLE in sent["Subject"]
    assert f"Impressum / Imprint: {LINKS['STADTTOR_IMPRINT_URL']}" in text
    assert re.findall('href="([^"]+)"', page) == [invitation, invitation, *map(escape, LINKS.values())]
    assert re.findall('src="cid:([^"]+)"', page) == [image["Content-ID"].strip("<>")]
    assert (escape(TITLE) in page, image.get_content()) == (True, LOGO)


def test_someones_text_in_a_mail_stays_text(face):
    body = f'<b>Hi</b> https://example.com/ {absolute_url("")}.example.com/ {absolute_url("/a")}"onclick="x'

    [(page, _kind)] = compose("Subject", body, language="en").alternatives

    assert "<b>" not in page
    assert re.findall('href="([^"]+)"', page)[:-3] == [absolute_url("/a&quot;onclick=&quot;x")]


def test_a_mail_still_goes_out_when_the_logo_has_gone(face, settings):
    settings.STADTTOR_LOGO.unlink()

    assert compose("Subject", "Text").message().get_content_type() == "text/plain"


def test_any_title_makes_one_sender(tmp_path):
    code = "from django.core.mail import EmailMessage; print(EmailMessage().message())"

    printed = Processes(tmp_path).run("shell", "--no-imports", "-c", code, STADTTOR_TITLE=TITLE).stdout

    [sender] = email.message_from_string(printed, policy=email.policy.default)["From"].addresses
    assert (sender.display_name, sender.addr_spec) == (TITLE, "noreply@localhost")


@pytest.mark.parametrize(("name", "value"), [("STADTTOR_LOGO", "large.png"), ("STADTTOR_PRIVACY_URL", "javascript:x")])
def test_a_bad_setting_stops_start_up_with_its_name(tmp_path, name, value):
    (tmp_path / "large.png").write_bytes(bytes(500_001))

    assert name in refusal_of(Processes(tmp_path).run("listcities", **{name: value}))
