import threading

import pytest
from django.db import IntegrityError, transaction

from apikeys.operator.keys import issue_operator_key, revoke_operator_key
from tenants import audit_feed
from tenants.cities import CHANGED, update_city
from tenants.context import IsolationError, all_cities, city_context
from tenants.models import AuditEntry
from tenants.models.records import AuditFeed
from tenants.portability.deletion import delete_city
from tenants.portability.exporting import export_city
from tenants.portability.importing import import_city
from tests.support.factories import ACTOR, error_of
from tests.support.threads import in_parallel, uncommitted


def note(city, name):
    with city_context(city):
        return str(CHANGED.record(ACTOR, city, after={"name": name}).pk)


def follow(api, after=None, limit=3):
    entries = []
    while True:
        page = api.get("audit", limit=limit, **({"after": after} if after else {})).json()
        entries += page["data"]
        if not (after := page["next_cursor"]):
            return entries


def names(entries):
    return [entry["after"].get("name") for entry in entries]


def test_every_citys_entries_come_oldest_first(backend, city, other_city, monkeypatch):
    monkeypatch.setattr(audit_feed, "BATCH", 2)
    for number in range(6):
        note((city, other_city)[number % 2], number)

    entries = [entry for entry in follow(backend) if entry["city"]]

    assert names(entries) == ["Astadt", "Bedorf", *range(6)]
    assert [entry["city"] for entry in entries] == ["astadt", "bedorf"] * 4
    assert [entry["action"] for entry in entries[1:3]] == ["city.created", "city.changed"]
    assert follow(backend, entries[-1]["id"]) == []


@pytest.mark.postgresql
def test_an_entry_that_commits_late_comes_after_the_cursor(transactional_db, backend, city, other_city):
    with uncommitted(lambda: note(city, "slow")):
        note(other_city, "quick")
        seen = follow(backend)

    assert (names(seen)[-1], names(follow(backend, seen[-1]["id"]))) == ("quick", ["slow"])


def test_parallel_readers_get_every_entry_of_parallel_writers_once(transactional_db, backend, city, other_city):
    finished = [threading.Event() for _writer in range(3)]

    def write(number):
        try:
            return [transaction.atomic(note)((city, other_city)[n % 2], n) for n in range(25)]
        finally:
            finished[number].set()

    def read(seen):
        is_last_round = False
        while not is_last_round:
            is_last_round = all(one.is_set() for one in finished)
            seen += follow(backend, seen[-1]["id"], limit=7)
        return [entry["entry_id"] for entry in seen[len(start) :]]

    start = follow(backend)
    *written, first, second = in_parallel(lambda number: write(number) if number < 3 else read([*start]), 5)

    assert first == second
    assert sorted(first) == sorted(one for ids in written for one in ids)


def test_a_cursor_outlives_its_city_and_an_import_brings_the_history_again(backend, city, other_city, tmp_path):
    update_city(city, actor=ACTOR, is_active=False)
    (tmp_path / "city.zip").write_bytes(b"".join(export_city(city, with_secrets=True, actor=ACTOR)))
    seen = follow(backend)
    assert seen[-1]["city"] == "astadt"
    note(other_city, "meanwhile")

    delete_city(city, actor=ACTOR)
    meanwhile, deletion = follow(backend, seen[-1]["id"])
    assert names([meanwhile]) == ["meanwhile"]
    named = [deletion[name] for name in ("action", "city", "city_id", "object_name")]
    assert named == ["city.deleted", "astadt", str(city.pk), "Astadt"]
    import_city(tmp_path / "city.zip", actor=ACTOR)

    *history, imported = follow(backend, deletion["id"])
    assert [entry["entry_id"] for entry in history] == [one["entry_id"] for one in seen if one["city"] == "astadt"]
    assert imported["action"] == "city.imported"


def test_a_cursor_from_before_a_restore_misses_nothing_new(backend, city):
    cursor = follow(backend)[-1]["id"]
    AuditFeed.objects.update(last_position=0)  # as in an older backup
    note(city, "after the restore")

    assert names(follow(backend, cursor)) == ["after the restore"]


def test_operator_keys_and_plans_are_in_the_feed_and_in_no_citys_log(backend, city):
    cursor = follow(backend)[-1]["id"]
    key, token = issue_operator_key("Relay", ["publish"], actor=ACTOR)
    for _repeat in range(2):
        revoke_operator_key(key, actor=ACTOR, reason="Leaked")
    for limit in (10, 10, 20):
        backend.put("plans/Small", {"rate_limit": limit})

    entries = follow(backend, cursor)

    assert [(entry["city"], entry["action"], entry["object_name"], entry["after"]) for entry in entries] == [
        (None, "operator_key.issued", str(key), {"name": "Relay", "scopes": ["publish"], "expires_at": None}),
        (None, "operator_key.revoked", str(key), {"revocation_reason": "Leaked"}),
        (None, "plan.created", "Small", {"includes_api": True, "rate_limit": 10, "products": "*"}),
        (None, "plan.changed", "Small", {"rate_limit": 20}),
    ]
    assert token not in str(entries)
    with city_context(city):
        assert list(AuditEntry.objects.values_list("action", flat=True)) == ["city.created"]


def test_the_operator_site_shows_an_entry_without_a_city_and_the_citys_admin_does_not(backend, operator, administrator):
    with all_cities():
        entry = AuditEntry.objects.get(action="operator_key.issued")

    for path in ("", f"{entry.pk}/change/"):
        assert entry.object_name in operator.get(f"/operator/tenants/auditentry/{path}").text
        assert entry.object_name not in administrator.get(f"/admin/tenants/auditentry/{path}", follow=True).text


def test_a_citys_entry_is_not_written_without_its_city(city):
    with all_cities(), pytest.raises(IsolationError):
        CHANGED.record(ACTOR, city)


def test_a_made_up_cursor_is_refused(backend, city):
    assert error_of(backend.get("audit", after="aud_" + "f" * 32)) == (404, "NOT_FOUND")
    assert error_of(backend.get("audit", after="17")) == (400, "INVALID_REQUEST")


@pytest.mark.parametrize(
    "field", [field.attname for field in AuditEntry._meta.concrete_fields if not field.is_relation]
)
def test_nothing_but_a_first_position_can_be_written_to_an_entry(backend, city, field):
    if field == "position":
        follow(backend)

    with all_cities(), pytest.raises(IntegrityError), transaction.atomic():
        AuditEntry.objects.update(**AuditEntry.objects.values(field).first())
