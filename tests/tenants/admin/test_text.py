import csv
import io
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from apikeys.applications import create_application
from tenants.admin.sites import city_site, operator_site
from tenants.cities import update_city
from tenants.context import city_context
from tenants.spreadsheets import csv_response
from tests.support.factories import ACTOR
from tests.support.walks import admin_pages

SCRIPT = "<script>alert(1)</script>"


def cells(*row):
    text = csv_response("export.csv", ["Überschrift"], [row]).content.decode("utf-8-sig")
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=";"))[1]


def test_markup_in_a_name_stays_text_on_every_page(filled, city, administrator, operator):
    update_city(city, actor=ACTOR, name=SCRIPT)
    with city_context(city):
        create_application(SCRIPT, actor=ACTOR._replace(name=SCRIPT), agreement_reference=SCRIPT)

    for site, client in ((city_site, administrator), (operator_site, operator)):
        for page in admin_pages(site, city):
            response = client.get(page.url, follow=True)
            assert response.status_code == 200, page.url
            assert "script-src 'self'" in response["Content-Security-Policy"]
            assert "no-store" in response["Cache-Control"]
            if "html" in response["Content-Type"]:
                assert SCRIPT not in response.text, page.url
    assert "&lt;script&gt;" in administrator.get("/admin/").text


def test_a_formula_stays_text():
    assert cells("=1+1", " +49", "-2", "@SUM(A1)", "\t=1", "a=1") == [
        "'=1+1",
        "' +49",
        "'-2",
        "'@SUM(A1)",
        "'\t=1",
        "a=1",
    ]


def test_german_excel_gets_its_mark_numbers_and_dates():
    assert csv_response("a.csv", ["Ü"], []).content == b'\xef\xbb\xbf"\xc3\x9c"\r\n'
    with timezone.override(ZoneInfo("Europe/Berlin")):
        row = cells(-1.5, None, date(2027, 3, 1), datetime(2027, 7, 1, 22, 30, tzinfo=UTC))
    assert row == ["-1,5", "", "01.03.2027", "02.07.2027 00:30:00"]


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1))
def test_any_text_comes_back_in_its_own_cell(row):
    for written, read in zip(row, cells(*row), strict=True):
        assert read in (written, f"'{written}")
        assert not read.startswith(("=", "+", "-", "@"))


@pytest.mark.parametrize("pasted", ["word " * 1200, "x" * 60_000], ids=["many words", "one long word"])
def test_a_whole_document_in_the_search_box_finds_nothing(administrator, pasted):
    assert "Nothing matches" in administrator.get("/admin/tenants/auditentry/", {"q": pasted}).text
