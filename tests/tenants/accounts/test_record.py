import csv
import io
import json
from datetime import timedelta

import pytest
import time_machine
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from project.logs import JsonFormatter
from tenants.accounts import record, sign_in, two_factor
from tenants.admin import exports
from tenants.cities import update_city
from tenants.context import all_cities, city_context
from tenants.models import SignInEntry
from tests.support.admin import errors_of, text_of
from tests.support.factories import ACTOR
from tests.support.operator_api import make_operator_api
from tests.support.people import PASSWORD, SECRET, app_code, enrol, mailed_links, make_member, make_operator

LIST = "/admin/tenants/signinentry/"
CHOSEN = dict.fromkeys(["new_password1", "new_password2"], "another long password")


def entries(city, *fields):
    with all_cities():
        rows = SignInEntry.objects.filter(municipality=city).order_by("id")
        return list(rows.values_list(*fields or ("event", "method")))


def attempt(name, password=PASSWORD, **environ):
    client = Client(**environ)
    client.post("/admin/login/", {"username": name, "password": password})
    return client


def download(client, url, first="2000-01-01", last="9999-12-31"):
    response = client.post(f"{url}export/", {"first": first, "last": last})
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig")), delimiter=";"))


def test_a_success_and_a_failure_have_person_method_and_the_whole_address(city):
    email = make_member(city).email

    attempt(email.upper(), "wrong", REMOTE_ADDR="2001:db8::7")
    attempt(email, REMOTE_ADDR="192.0.2.7")

    assert entries(city, "event", "person", "method", "address") == [
        ("failed", email, "password", "2001:db8::7"),
        ("succeeded", email, "password", "192.0.2.7"),
    ]


def test_a_lockout_is_recorded_once_however_long_the_guessing_goes_on(city):
    email = make_member(city).email

    for _guess in range(9):
        attempt(email, "wrong")

    assert entries(city, "event") == [("failed",)] * 5 + [("locked_out",)]


def test_failures_under_ever_new_names_are_recorded_only_up_to_a_bound(city, monkeypatch, settings, caplog):
    monkeypatch.setattr(record, "MOST_EQUAL_FAILURES_OF_ACCOUNT", 2)
    settings.AXES_FAILURE_LIMIT = 1
    email = make_member(city).email

    for n in range(4):
        attempt(f"nobody-{n}", "wrong")
    attempt(email, "wrong")

    assert entries(None, "event") == [("failed",), ("locked_out",)] * 2
    assert entries(city, "event") == [("failed",), ("locked_out",)]
    assert caplog.text.count("recorded as sgn_") == 6

    with time_machine.travel(timezone.now() + record.EQUAL_FAILURES_WITHIN + timedelta(seconds=1)):
        attempt("nobody-else", "wrong")
    assert len(entries(None)) == 6


def test_so_are_failures_from_ever_new_addresses_and_a_success_still_is(city, other_city, monkeypatch):
    monkeypatch.setattr(record, "MOST_EQUAL_FAILURES_OF_ACCOUNT", 2)
    email = make_member(city).email
    make_member(other_city, email=email)

    for n in range(4):
        attempt(email, "wrong", REMOTE_ADDR=f"192.0.2.{n}")
    attempt(email)

    assert entries(city, "event") == entries(other_city, "event") == [("failed",), ("failed",), ("succeeded",)]


def test_a_failure_in_one_city_reads_none_of_the_equal_failures_of_others(city, other_city):
    def fail_in(where):
        with city_context(where), CaptureQueriesContext(connection) as queries:
            record.in_city("", record.Event.FAILED, record.Method.PROVIDER, "", record.Reason.PROVIDER_ERROR)
        return next(query["sql"] for query in queries if 'FROM "tenants_signinentry"' in query["sql"])

    fail_in(other_city)
    counting = fail_in(city)

    with all_cities(), connection.cursor() as cursor:
        cursor.execute(counting)
        assert len(cursor.fetchall()) == 1


def test_an_unknown_name_is_not_stored_and_an_operators_sign_in_belongs_to_no_city(city, administrator):
    operator = make_operator()

    attempt("my secret password", "x")
    attempt("", "")
    watching = attempt(operator.username)

    assert entries(None, "event", "person") == [("failed", ""), ("succeeded", operator.email)]
    assert operator.email not in administrator.get(LIST).text
    assert "(unknown)" in watching.get("/operator/tenants/signinentry/").text


def test_with_a_second_step_only_the_code_makes_a_success(city):
    user = make_member(city)
    codes = enrol(user)

    attempt(user.email).post("/account/code/", {"code": app_code(steps_ahead=1)})
    attempt(user.email).post("/account/code/", {"code": codes[0]})
    attempt(user.email).post("/account/code/", {"code": codes[0]})

    assert entries(city)[1:] == [
        *[("code_requested", "password"), ("succeeded", "app_code")],
        *[("code_requested", "password"), ("succeeded", "recovery_code")],
        *[("code_requested", "password"), ("failed", "recovery_code")],
    ]


def test_each_change_to_the_second_step_is_recorded(city, administrator):
    codes = administrator.post("/admin/two-step/setup/", {"secret": SECRET, "code": app_code()}).context["secret"]
    codes = administrator.post("/admin/two-step/", {"code": codes.split()[0]}).context["secret"]
    administrator.post("/admin/two-step/", {"code": codes.split()[0], "remove": ""})
    assert administrator.get("/admin/").status_code == 200
    enrol(administrator.user)
    two_factor.disable(administrator.user, actor=ACTOR)

    assert entries(city, "event", "method", "address") == [
        ("two_factor_enabled", "app_code", "127.0.0.1"),
        ("recovery_codes_renewed", "recovery_code", "127.0.0.1"),
        ("two_factor_disabled", "recovery_code", "127.0.0.1"),
        ("two_factor_enabled", "app_code", ""),
        ("two_factor_reset", "operator", ""),
    ]


def test_each_way_of_changing_a_password_is_recorded(city, administrator, client, monkeypatch):
    email = administrator.user.email
    for old in ("wrong", PASSWORD):
        administrator.post("/admin/password/", CHOSEN | {"old_password": old})
    sign_in.request_password_reset(email)
    client.post(client.get(mailed_links(email)[0]).url, CHOSEN)
    monkeypatch.setattr("getpass.getpass", lambda prompt: "typed by the operator")
    call_command("changepassword", email, stdout=io.StringIO())

    changes = [("password_changed", method) for method in ("password", "reset_link", "operator")]
    assert entries(city) == [("failed", "password"), *changes]


def test_a_city_sees_its_own_people_and_nothing_of_their_other_cities(city, other_city, administrator, viewer):
    shared = make_member(city, email="shared@kreis.example")
    make_member(other_city, email=shared.email)
    stranger = make_member(other_city, email="stranger@kreis.example")
    for user in (shared, stranger):
        attempt(user.email)

    seen = text_of(administrator.get(LIST)) + str(download(administrator, LIST))

    assert seen.count(shared.email) == 2
    assert [word for word in (stranger.email, other_city.slug, other_city.name) if word in seen] == []
    assert entries(other_city, "person") == [(shared.email,), (stranger.email,)]
    assert viewer.get(LIST).status_code == viewer.post(f"{LIST}export/").status_code == 403


def test_the_log_points_to_the_entry_and_names_nobody(city, operator, caplog):
    email = make_member(city).email
    caplog.handler.setFormatter(JsonFormatter())

    attempt(email, "wrong", REMOTE_ADDR="192.0.2.7")

    [message] = [json.loads(line)["message"] for line in caplog.text.splitlines()]
    assert message.startswith("sign_in.failed by password, recorded as sgn_")
    assert email in operator.get("/operator/tenants/signinentry/", {"q": message.split()[-1]}).text


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("ANNA", {"anna"}),
        ("192.0.2.", {"anna"}),
        ('"2001:DB8::7"', {"bodo"}),
        ("bodo db8", {"bodo"}),
        ("anna db8", set()),
        ("example", {"anna", "bodo"}),
    ],
)
def test_the_search_finds_people_and_addresses(city, operator, search, found):
    for name, address in [("anna", "192.0.2.7"), ("bodo", "2001:db8::7")]:
        attempt(make_member(city, email=f"{name}@town.example").email, "wrong", REMOTE_ADDR=address)

    page = operator.get("/operator/tenants/signinentry/", {"q": search}).text

    assert {name for name in ("anna", "bodo") if f"{name}@town.example" in page} == found


@pytest.mark.parametrize(("kept", "days", "left"), [(None, 89, 2), (None, 91, 0), (365, 91, 2), (99_999, 91, 2)])
def test_entries_are_deleted_when_their_days_are_over(city, settings, kept, days, left):
    if kept:
        settings.STADTTOR_SIGN_IN_RETENTION_DAYS = kept
    attempt(make_member(city).email)
    attempt("nobody")

    with time_machine.travel(timezone.now() + timedelta(days=days)):
        sign_in.forget_expired()

    assert len(entries(city) + entries(None)) == left


def test_the_operators_feed_has_sign_ins_and_its_cursor_outlives_them(city):
    api, email = make_operator_api(), make_member(city).email
    start = api.listed("audit")[-1]["id"]
    attempt(email, REMOTE_ADDR="192.0.2.7")
    attempt("nobody")

    known, unknown = api.listed("audit", after=start)

    assert (known["action"], known["city"], known["actor"]) == ("sign_in.succeeded", city.slug, email)
    assert known["after"] == {"method": "password", "address": "192.0.2.7", "reason": None}
    assert (unknown["action"], unknown["city"], unknown["actor"]) == ("sign_in.failed", None, "")
    with time_machine.travel(timezone.now() + timedelta(days=91)):
        sign_in.forget_expired()
        attempt(email, "wrong")
        assert [entry["action"] for entry in api.listed("audit", after=known["id"])] == ["sign_in.failed"]


def test_the_audit_logs_export_has_the_citys_entries_of_those_days_as_text(city, other_city, administrator, operator):
    with time_machine.travel("2031-03-04 23:30 +01:00"):
        update_city(city, actor=ACTOR, name="=1+1 Straße")
        update_city(other_city, actor=ACTOR, name="Theirs")
    with time_machine.travel("2031-03-05 00:30 +01:00"):
        update_city(city, actor=ACTOR, name="A day later")

    [row] = download(administrator, "/admin/tenants/auditentry/", "2031-03-04", "2031-03-04")
    of_all = download(operator, "/operator/tenants/auditentry/", "2031-03-04", "2031-03-04")

    assert (row["Time"], row["Action name"], row["Object"]) == ("04.03.2031 23:30:00", "city.changed", "'=1+1 Straße")
    assert json.loads(row["After"]) == {"name": "=1+1 Straße"}
    assert [row["City"] for row in of_all] == [city.slug, other_city.slug, city.slug]  # its days are UTC's


def test_an_export_is_whole_up_to_its_limit_and_refused_past_it(city, administrator, monkeypatch):
    monkeypatch.setattr(exports, "MOST_ROWS", 5)
    monkeypatch.setattr(exports, "_READ_AT_ONCE", 2)
    for number in range(5):
        attempt(administrator.user.email, REMOTE_ADDR=f"192.0.2.{number}")
    assert [row["IP address"][-1] for row in download(administrator, LIST)] == list("01234")

    attempt(administrator.user.email)

    refused = administrator.post(f"{LIST}export/", {"first": "0001-01-01", "last": "9999-12-31"})
    assert "Choose fewer days" in str(errors_of(refused))
