"""Every error names its line, and nothing is stored."""

import hashlib
import json

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from project.importing.run import KINDS
from tests.project.importing.lines import APPLICATION, CITY, ENDPOINT, KEY, LINES, OWN_FORMAT, SECRET, TOKEN, everything
from tests.support.factories import make_key
from webhooks.endpoints import editing

OTHER_KEY = {**KEY, "key": "another-key-0123456789"}
OTHER_ENDPOINT = {**ENDPOINT, "url": "https://example.org/other"}


def test_every_error_is_listed_with_its_line_and_nothing_is_stored(importdata, city):
    taken = make_key(city)
    bad = [
        ('{"object": "city",', "JSON"),
        ("[]", "one JSON object"),
        ({"object": ["key"]}, "object: Give one of"),
        ({**CITY, "slug": "Neu Stadt"}, "slug: "),
        ({**CITY, "slug": "Astadt"}, "“astadt” already exists"),
        ({**CITY, "slug": "Altstadt"}, "“altstadt” already exists"),
        ({**CITY, "slug": "e", "name": "Alt\tstadt"}, "name: This must be one line"),
        ({**CITY, "slug": "a", "timezone": "Berlin"}, "timezone: "),
        ({**CITY, "slug": "b", "plan": "Gold"}, "no plan 'Gold'"),
        ({**CITY, "slug": "c", "id": str(city.pk)}, "astadt has this id"),
        ({**CITY, "slug": "d", "nmae": "D"}, "nmae: Unknown field"),
        ({**CITY, "slug": city.slug, "id": "0" * 32}, "exists with the id"),
        ({**CITY, "name": "Another"}, "Line 1 has the same city, with another name"),
        ({**APPLICATION, "city": "nowhere"}, "no city with the slug 'nowhere'"),
        ({**APPLICATION, "name": "A", "contact_email": "nobody"}, "contact_email: "),
        ({**APPLICATION, "name": "B", "agreement_ends_at": "2030-01-01T00:00:00Z"}, "agreement_reference: "),
        ({**KEY, "application": "Vendor", "city": city.slug}, "Line 3 has the same key"),
        ({**KEY, "key": None, "sha256": hashlib.sha256(TOKEN.encode()).hexdigest()}, "Line 3 has the same key"),
        ({**KEY, "key": taken.token}, "belongs to another application: 'Vendor' in astadt"),
        ({**KEY, "key": f"{taken.key}_{'y' * 43}"}, "Another key has the id"),
        ({**KEY, "key": "too-short"}, "16 to 512"),
        ({**KEY, "key": TOKEN + " "}, "without spaces"),
        ({**KEY, "key": OWN_FORMAT.replace("live", "op")}, "operator key"),
        ({**KEY, "key": OWN_FORMAT, "livemode": False}, "it is a live key"),
        ({**KEY, "key": "sk_test_0123456789"}, "livemode: "),
        ({**KEY, "key": None}, "either key or sha256"),
        ({**KEY, "key": None, "sha256": "abc"}, "64 hex digits"),
        ({**KEY, "key": "a" * 16, "scopes": ["read:everything"]}, "Unknown scope read:everything"),
        ({**KEY, "key": "b" * 16, "scopes": ["read:bookings:pii"]}, "agreement"),
        ({**KEY, "key": "c" * 16, "allowed_networks": ["office"]}, "allowed_networks: "),
        ({**KEY, "key": "d" * 16, "application": "billing"}, "no application 'billing'"),
        ({**OTHER_KEY, "last_used_at": "2020-01-31 08:00"}, "offset"),
        ({**OTHER_KEY, "revoked_at": "2999-01-31T08:00:00Z"}, "future"),
        ({**ENDPOINT, "events": ["*"]}, "Line 4 has the same endpoint, with another events"),
        ({**ENDPOINT, "url": "http://example.org/in"}, "https://"),
        ({**ENDPOINT, "url": "https://10.0.0.1/in"}, "not a public address"),
        ({**OTHER_ENDPOINT, "secret": "short"}, "secret: "),
        ({**OTHER_ENDPOINT, "events": ["sesion.started\x1b"]}, "Did you mean"),
    ]
    before = everything()

    result = importdata([*LINES, "", *(line for line, _cause in bad)])

    assert result.refusal == f"Nothing was imported, because of {len(bad)} lines."
    for number, (remark, (_line, cause)) in enumerate(zip(result.remarks, bad, strict=True), 6):
        assert remark.startswith(f"line {number}: ")
        assert cause in remark
    assert not [text for text in (TOKEN, SECRET, taken.token, "\x1b") if text in "".join(result.remarks)]
    assert everything() == before


def test_lines_that_depend_on_a_bad_one_show_only_their_own_errors(importdata):
    result = importdata([{**CITY, "timezone": "Berlin"}, APPLICATION, KEY, {**ENDPOINT, "secret": "", "url": ""}])

    assert [remark.split(": ")[:2] for remark in result.remarks] == [
        ["line 1", "timezone"],
        ["line 4", "secret"],
        ["line 4", "url"],
    ]


def test_the_limit_on_endpoints_counts_those_that_exist(importdata, monkeypatch):
    monkeypatch.setattr(editing, "MAX_ENDPOINTS", 1)
    importdata(LINES)

    assert importdata([ENDPOINT, OTHER_ENDPOINT]).remarks == [
        "line 2: An application may have at most 1 endpoints per mode."
    ]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"\n", "is empty"),
        (json.dumps(CITY).encode("utf-16"), "line 1: This is not UTF-8"),
        ('\n{"name": "Köln"}'.encode("cp1252"), "line 2: This is not UTF-8"),
        (json.dumps(LINES).encode(), "no list around them"),
        (json.dumps(CITY, indent=2).encode(), "one whole JSON object on each line"),
        (b"x" * 1_000_001, "at most 1,000,000 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_wrong_with_the_whole_file_is_said_once(importdata, file, cause):
    result = importdata(file)

    assert (cause in result.refusal, result.remarks) == (True, [])


_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=300),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=150)
@given(data=st.data())
def test_any_value_in_any_field_is_taken_or_refused_by_its_line(importdata, data):
    number, kind = data.draw(st.sampled_from(list(enumerate(KINDS.values()))))
    name = data.draw(st.sampled_from(sorted(kind.takes().fields)))
    lines = [{**line, name: data.draw(_values)} if n == number else line for n, line in enumerate(LINES)]

    with transaction.atomic():
        result = importdata(lines)
        transaction.set_rollback(True)

    assert result.counts or (result.remarks and all(remark.startswith("line ") for remark in result.remarks))
