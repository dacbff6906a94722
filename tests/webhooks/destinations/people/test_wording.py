import json
import random
import re
from zoneinfo import ZoneInfo

import pytest

from tenants.ids import new_id
from webhooks.destinations.interface import Message
from webhooks.destinations.kind import Readers
from webhooks.destinations.people.inert import inert
from webhooks.destinations.people.wording import MAX_FACTS, notice_of
from webhooks.events import catalog


def notice(data, type="submission.created", language="en", livemode=True):
    text = data if isinstance(data, str) else json.dumps(data)
    message = Message("evt_1", type, livemode, "2027-07-01T22:30:00.000Z", new_id(), text)
    return notice_of(message, Readers(language, "Astadt", ZoneInfo("Europe/Berlin")))


def test_a_german_message_has_german_words_and_the_citys_time():
    assert str(notice(catalog.event_types["submission.created"].example, language="de")).splitlines() == [
        "Ein Anliegen ist eingegangen.",
        "ID des Anliegens: 5b1f0c52-7d0e-4c43-9a55-2f6d1e8b9c10",
        "Aktenzeichen: A-2027-0042",
        "Thema: Grünflächen",
        "Thema gewählt von: Bürgerin oder Bürger",
        "Priorität: normal",
        "Eingegangen: 4. März 2027, 10:15",
        "Astadt · 2. Juli 2027, 00:30 · evt_1",
    ]


def test_fields_that_no_catalogue_names_are_readable_too():
    data = '{"is_urgent": false, "none": null, "area": {"size_m2": 1.50}, "tags": ["a", 0], "parts": [{"no": 7}]}'
    assert notice(data).lines == ["Is urgent: no", "Area / Size m2: 1.50", "Tags: a; 0", "Parts / 1 / No: 7"]
    assert notice(data, language="de").lines[1] == "Area / Size m2: 1,50"


@pytest.mark.parametrize("value", ["2027-13-45", "2027-02-30T25:00:00Z", "0001-01-01T00:00:00+14:00"])
def test_what_only_looks_like_a_time_does_not_stop_a_message(value):
    assert len(notice({"due": value}).lines) == 1


def test_an_event_in_test_mode_says_so():
    assert notice({}, livemode=False).title == "Test, not real: A resident handed in a submission."


def test_a_personal_field_is_left_out_even_if_it_was_stored_among_the_others():
    assert notice({"id": "bkg_1", "phone": "+491701234567"}, "booking.created").lines == ["Booking: bkg_1"]


def test_a_message_says_when_it_leaves_fields_out():
    lines = notice({f"f{n}": n for n in range(1000)}).lines
    assert (len(lines), lines[-1]) == (MAX_FACTS + 1, "Further fields are left out.")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("see https://example.org/x", "see https[:]//example[.]org/x"),
        ("WWW.1a.example", "WWW[.]1a[.]example"),
        ("exam\u200bple.\u2060org", "example[.]org"),
        ("example.\ufe0forg, cafe\u0301.de", "example[.]org, cafe\u0301[.]de"),
        ("@channel, a@example.org", "(at)channel, a(at)example[.]org"),
        ("tel:110 at 192.0.2.1", "tel[:]110 at 192[.]0.2.1"),
        (r"\\host\share", r"\ \host\share"),
        ("one\r\ntwo\u2028three\u202e", "one two three"),
        ("Hauptstr. 5, z.B. am 1.2.2027 um 9:30: 1.200,50 €", "Hauptstr. 5, z.B. am 1.2.2027 um 9:30: 1.200,50 €"),
    ],
)
def test_links_and_mentions_are_broken_and_ordinary_text_is_not(text, shown):
    assert inert(text, 100) == shown


def test_no_mix_of_parts_gives_a_link_a_mention_or_a_second_line():
    chance = random.Random(16)
    parts = ["http", ":", "/", "//", "www", ".", "example", "org", "@", "\n", "\u200b", "\x00", " ", "\\", "…", "1"]
    for _ in range(5000):
        length = chance.randint(1, 40)
        shown = inert("".join(chance.choices(parts, k=12)), length)
        assert len(shown) <= length
        assert not re.search(r"://|@|www\.|\w\.[a-z]{2}|\\\\|[\n\x00\u200b]", shown), shown
