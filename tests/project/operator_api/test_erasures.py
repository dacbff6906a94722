import random
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import pytest
from django.apps import apps

from tenants import journal
from tenants.context import all_cities, city_context
from tests.support.factories import error_of, make_api, make_application
from tests.support.receiver import answer
from tests.support.webhooks import publish_in, send_due, subscribe
from webhooks import erase_personal
from webhooks.events import catalog, late_fields
from webhooks.events.feed import assign_all_positions
from webhooks.models import Event

PHONE = "+4915112345678"
ERASURES = "cities/astadt/erasures"


def book(city, subject, **options):
    example = catalog.event_types["booking.created"].example
    return publish_in(city, "booking.created", {**example, "id": subject, "phone": PHONE}, **options)


@contextmanager
def before_the_phone_was_personal():
    known = catalog.event_types["booking.created"]
    with pytest.MonkeyPatch.context() as earlier:
        earlier.setitem(
            catalog.event_types, known.name, replace(known, catalog=replace(known.catalog, personal_fields=()))
        )
        yield


def echo(handler):
    answer(500, handler.received.body)(handler)


def everything():
    """As the models give it, so decrypted."""
    with all_cities():
        return str([list(model._base_manager.values()) for model in apps.get_models()])


def subjects_with_personal_fields():
    with all_cities():
        return sorted(event.subject for event in Event.objects.all() if event.personal)


@pytest.fixture
def trusted(city):
    application = make_application(city, agreement_reference="AVV 1")
    return make_api(city, "read:bookings:pii", "write:webhooks", application=application)


def test_no_table_feed_or_later_request_has_the_fields_afterwards(backend, city, trusted, receivers):
    echoing = receivers(echo)
    endpoint = subscribe(trusted, echoing.url)
    book(city, "bk_1")
    book(city, "bk_1", livemode=False)
    send_due()
    assert (PHONE in everything(), echoing.requests[0].json["data"]["phone"]) == (True, PHONE)

    assert backend.made(ERASURES, {"subjects": ["bk_1", "unknown"]})["events"] == 2

    trusted.post(f"{endpoint['path']}/recover")
    send_due()
    assert PHONE not in everything()
    assert "phone" not in echoing.requests[1].json["data"] | trusted.get("events").json()["data"][0]["data"]


def test_other_subjects_and_cities_keep_theirs_and_the_audit_entry_names_nobody(backend, city, other_city):
    for place, subject in ((city, "bk_1"), (city, "bk_2"), (other_city, "bk_1")):
        book(place, subject)

    first, repeat = (backend.made(ERASURES, {"subjects": ["bk_1"]}, idempotency_key="1") for _ in range(2))

    entry = backend.listed("audit")[-1]
    assert subjects_with_personal_fields() == ["bk_1", "bk_2"]
    assert (entry["entry_id"], entry["action"], entry["after"]) == (first["id"], "events.erased", {"events": 1})
    assert repeat == first


def test_an_erasure_is_made_again_after_a_restore(transactional_db, backend, city):
    event = book(city, "bk_1")
    backend.made(ERASURES, {"subjects": ["bk_1"]})
    with city_context(city):
        Event.objects.update(personal=event.personal, subject=event.subject)  # as in an older backup
    later = book(city, "bk_1")

    journal.replay()

    with city_context(city):
        assert list(Event.objects.exclude(subject="")) == [later]


@pytest.mark.parametrize("is_in_feed", [False, True])
def test_a_field_that_became_personal_later_is_erased_too(transactional_db, backend, city, other_city, is_in_feed):
    with before_the_phone_was_personal():
        erased, *kept = book(city, "bk_1"), book(city, "bk_2"), book(other_city, "bk_1")
    if is_in_feed:
        assign_all_positions()

    def holders():
        with all_cities():
            return set(Event.objects.filter(data__contains=PHONE))

    assert backend.made(ERASURES, {"subjects": ["bk_1"]})["events"] == 1
    assert holders() == set(kept)
    with city_context(city):
        Event.objects.filter(pk=erased.pk).update(data=erased.data)  # as in an older backup
    assert (journal.replay(), journal.replay(), holders()) == (1, 0, set(kept))


def test_a_products_own_erasure_also_removes_a_field_that_became_personal_later(city):
    with before_the_phone_was_personal():
        book(city, "bk_1")
    book(city, "bk_1")

    with city_context(city):
        erase_personal(iter(["bk_1"]))

    assert PHONE not in everything()


@pytest.fixture
def search(monkeypatch):
    """Runs the jobs, which then leave no event to an erasure."""
    monkeypatch.setattr(late_fields, "FEW_EVENTS", 1)
    return lambda: (assign_all_positions(), late_fields.search_new_events())


def test_an_erasure_does_not_read_the_events_that_the_job_has_found_clean(backend, city, search):
    example = catalog.event_types["booking.created"].example
    publish_in(city, "booking.created", {**example, "id": "bk_2", "note": {"phone": "not the personal field"}})
    searched = [book(city, "bk_1") for _ in range(5)]
    search()
    newer = book(city, "bk_1")
    assign_all_positions()

    with city_context(city):
        Event.objects.update(data=f'{{"id":"bk_1","phone":"{PHONE}"}}')  # so that each event that is read is found
        assert late_fields.events_about(["bk_1"]) == [newer.pk]
    assert backend.made(ERASURES, {"subjects": ["bk_1"]})["events"] == len([*searched, newer])


@pytest.mark.parametrize("seed", range(4))
def test_no_field_escapes_however_the_job_and_changes_of_the_catalogue_alternate(
    backend, city, other_city, search, seed
):
    chance, count = random.Random(seed), 0
    for step in chance.choices([book, search], [2, 1], k=14):
        with before_the_phone_was_personal() if chance.random() < 0.4 else nullcontext():
            if step is book:
                count += 1
                book(city, "bk_1", livemode=chance.random() < 0.5)
                publish_in(other_city)
            else:
                search()
    search()

    assert backend.made(ERASURES, {"subjects": ["bk_1"]})["events"] == count
    assert PHONE not in everything()


def test_the_job_makes_one_statement_when_no_city_has_many_new_events(city, django_assert_num_queries):
    book(city, "bk_1")
    assign_all_positions()

    with django_assert_num_queries(1):
        late_fields.search_new_events()


@pytest.mark.parametrize("subjects", [[], [""], "bk_1", ["bk_1"] * 501])
def test_bad_subjects_are_refused(backend, city, subjects):
    assert error_of(backend.post(ERASURES, {"subjects": subjects})) == (400, "INVALID_REQUEST")
