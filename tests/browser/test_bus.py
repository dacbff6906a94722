"""The bus's pages that need scripts or a particular state."""

from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from project.transit.timetable.sample import install_sample
from tenants import encryption
from tenants.context import city_context
from tests.browser.accessibility import barriers
from tests.support.factories import ACTOR
from tests.support.feeds import FEED, feed_files, import_feed, zipped
from tests.support.people import make_member


def test_an_upload_is_read_by_a_worker_that_shares_only_the_database(city, open_page, processes, settings, tmp_path):
    (tmp_path / "feed.zip").write_bytes(zipped(feed_files()).getvalue())
    with (tmp_path / "large.zip").open("wb") as large:
        large.truncate(200_000_001)
    page = open_page(make_member(city))
    page.goto("/admin/transit/feedupload/add/")
    chooser = page.get_by_label("GTFS-Datei")

    chooser.set_input_files(tmp_path / "large.zip")
    assert "200 MB" in chooser.evaluate("input => input.validationMessage")
    chooser.set_input_files(tmp_path / "feed.zip")
    page.get_by_role("button", name="Hochladen und prüfen").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    assert barriers(page) == []

    processes.start(
        "worker",
        STADTTOR_DATA_DIR=str(tmp_path / "elsewhere"),
        STADTTOR_SECRET_KEY=settings.SECRET_KEY,
        STADTTOR_ENCRYPTION_KEYS=",".join(encryption.keys()),
    )
    page.get_by_role("link", name="Diesen Fahrplan übernehmen").click(timeout=90_000)
    page.get_by_role("button", name="Diesen Fahrplan übernehmen").click()
    page.get_by_role("link", name="Haltestellen").click()
    expect(page.get_by_role("link", name="Mühle")).to_be_visible()


def test_a_clerk_gathers_the_stops_of_a_service_area_by_searching(city, open_page):
    import_feed(city, stops=FEED["stops"] + "".join(f"{n},Zeile <b>{n:03},50,9\n" for n in range(200)))
    page = open_page(make_member(city))
    page.goto("/admin/transit/stopgroup/add/")
    page.get_by_label("Name").fill("Dorf")
    page.get_by_label("Mühle").check()

    page.get_by_label("Haltestellen suchen").fill("zeile 199")
    page.keyboard.press("Enter")
    expect(page.get_by_role("checkbox")).to_have_count(2)
    page.get_by_label("Zeile <b>199").check()
    assert barriers(page) == []
    page.get_by_role("button", name="Speichern").click()

    expect(page.get_by_text("Mühle · Zeile <b>199")).to_be_visible()


def test_a_clerk_adds_a_stop_to_a_trip_and_books_it(city, open_page):
    with city_context(city):
        install_sample(actor=ACTOR)
    page = open_page(make_member(city))
    page.goto("/admin/transit/trip/")
    page.get_by_role("link", name="09:00–09:25").click()
    page.get_by_role("link", name="Bearbeiten").click()
    page.get_by_role("button", name="Zeile hinzufügen").click()
    page.keyboard.type("Bahnhof")
    page.get_by_label("Abfahrt oder bis").last.fill("9:45")
    page.get_by_role("button", name="Speichern").click()
    expect(page.get_by_role("heading", name="R1, 09:00–09:45")).to_be_visible()

    page.goto("/admin/transit/booking/find/")
    page.get_by_label("Tag").fill(str(timezone.now().date() + timedelta(days=2)))
    page.get_by_label("Von").fill("wald")
    expect(page.locator("#places option")).to_have_attribute("value", "Waldbad")
    page.get_by_label("Von").fill("Waldbad")
    page.get_by_label("Nach").fill("Bahnhof")
    page.get_by_role("button", name="Fahrten suchen").click()
    assert barriers(page) == []
    page.get_by_role("row", name="09:25").get_by_role("link").click()
    assert barriers(page) == []
    page.get_by_label("Telefon").fill("0151 1234 5678")
    page.get_by_role("button", name="Buchen").click()

    expect(page.get_by_role("heading", name="Waldbad → Bahnhof")).to_be_visible()
