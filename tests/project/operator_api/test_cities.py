from uuid import uuid4

import pytest

from tenants.context import all_cities
from tenants.models import AuditEntry, DeletedCity, Municipality, Plan
from tests.support.factories import error_of, make_api
from tests.support.threads import in_parallel


def actions():
    with all_cities():
        return list(AuditEntry.objects.exclude(municipality=None).order_by("id").values_list("action", flat=True))


def test_a_city_is_created_once_and_fields_left_out_stay(backend):
    wanted = {"name": "Altstadt", "id": str(uuid4()), "timezone": "Europe/Vienna"}

    first, again = backend.put("cities/altstadt", wanted), backend.put("cities/altstadt", wanted)
    changed = backend.put("cities/altstadt", {"active": False})

    assert [one.status_code for one in (first, again, changed)] == [201, 200, 200]
    assert first.json().items() >= {**wanted, "plan": "Standard", "active": True, "api": True}.items()
    assert again.json() == first.json()
    assert changed.json() == {**first.json(), "active": False} == backend.get("cities/altstadt").json()
    assert actions() == ["city.created", "city.changed"]


def test_the_audit_entry_names_the_operator_key(backend):
    backend.put("cities/altstadt", {"name": "Altstadt"})

    with all_cities():
        entry = AuditEntry.objects.exclude(municipality=None).get()
    assert (entry.channel, entry.actor) == ("api", f"Backend (st_op_{backend.key.id})")


@pytest.mark.parametrize(
    ("slug", "body", "field"),
    [
        ("neu", {}, "name"),
        ("neu", {"name": "x" * 201}, "name"),
        ("neu", {"name": "Neu", "timezone": "Berlin"}, "timezone"),
        ("neu", {"name": "Neu", "plan": "Standart"}, "plan"),
        ("neu", {"name": "Neu", "id": 7}, "id"),
        ("neu", {"name": "Neu", "rate_limit_override": 0}, "rate_limit_override"),
        ("neu", {"name": "Neu", "slug": "neu"}, "slug"),
        ("köln", {"name": "Köln"}, "slug"),
    ],
)
def test_a_bad_city_names_its_field_and_leaves_nothing(backend, slug, body, field):
    response = backend.put(f"cities/{slug}", body)

    assert (error_of(response), list(response.json()["error"]["details"])) == ((400, "INVALID_REQUEST"), [field])
    assert backend.listed("cities") == backend.listed("plans") == []


def test_an_id_neither_changes_nor_serves_two_cities(backend, city):
    assert error_of(backend.put("cities/astadt", {"id": str(uuid4()), "name": "Neu"})) == (409, "CONFLICT")
    assert error_of(backend.put("cities/neu", {"id": str(city.id), "name": "Neu"})) == (409, "CONFLICT")
    assert [one["name"] for one in backend.listed("cities")] == ["Astadt"]


def test_parallel_calls_make_one_city_and_one_plan(transactional_db, backend):
    for path, body in (("plans/Gold", {}), ("cities/neu", {"name": "Neu"})):
        statuses = in_parallel(lambda _number, path=path, body=body: backend.put(path, body).status_code, 4)

        assert sorted(statuses) == [200, 200, 200, 201]
    with all_cities():
        assert (Municipality.objects.count(), Plan.objects.count()) == (1, 2)


def test_a_plan_decides_at_once_what_its_cities_keys_may_do(backend, city):
    vendor = make_api(city, "read:charging")
    made = backend.put("plans/Bus/Bahn 2", {"products": ["transit"], "rate_limit": 60})
    backend.put("cities/astadt", {"plan": "Bus/Bahn 2"})
    assert (made.status_code, error_of(vendor.get("events"))) == (201, (403, "NOT_ENTITLED"))

    changed = backend.put("plans/Bus/Bahn 2", {"products": None})

    assert (changed.status_code, changed.json()) == (200, {**made.json(), "products": None})
    assert (vendor.get("events").status_code, vendor.get("me")["RateLimit-Limit"]) == (200, "60")
    assert actions()[-1] == "plan.changed"


def test_repeating_a_plan_records_no_change(backend, city):
    for _repeat in range(2):
        backend.put("plans/Standard", {"products": ["transit", "charging"]})

    assert actions().count("plan.changed") == 1


@pytest.mark.parametrize("body", [{"products": ["taxi"]}, {"rate_limit": 0}, {"rate_limit": 10**30}])
def test_a_bad_plan_names_its_field_and_leaves_nothing(backend, body):
    assert backend.put("plans/Gold", body).json()["error"]["details"].keys() == body.keys()
    assert backend.listed("plans") == []


def test_cities_are_listed_page_by_page(backend, city, other_city):
    first = backend.get("cities", limit=1).json()
    second = backend.get("cities", limit=1, cursor=first["next_cursor"]).json()

    assert [(page["data"][0]["slug"], page["has_more"]) for page in (first, second)] == [
        ("astadt", True),
        ("bedorf", False),
    ]


def test_a_city_that_is_being_deleted_takes_no_change(backend, city):
    DeletedCity.objects.create(city_id=city.id, slug=city.slug, name=city.name)

    assert error_of(backend.put("cities/astadt", {"active": True})) == (409, "CONFLICT")
    assert error_of(backend.post("cities/astadt/applications", {"name": "Billing"})) == (409, "CONFLICT")
