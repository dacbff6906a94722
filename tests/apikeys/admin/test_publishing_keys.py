"""Only the operator lets a live key publish events."""

from importlib import import_module

import pytest
from django.apps import apps
from django.urls import reverse

from apikeys import approvals, scopes
from apikeys.keys import issue_key, update_key
from apikeys.models import ApiKey
from tenants.admin.display import admin_url
from tenants.audit import Actor, Channel
from tenants.context import all_cities, city_context
from tests.support.admin import errors_of, reloaded, secret_in, text_of
from tests.support.factories import ACTOR, Api, in_days, make_application, make_key

PUBLISH = "write:charging"
CLERK = Actor(Channel.ADMIN, "clerk@astadt.example")


def operator_url(page, key=None):
    return reverse(f"operator:apikeys_apikey_{page}", args=[key.pk] if key else [])


def to_review(operator):
    return [
        str(item.text) for item in operator.get("/operator/").context["attention"] if "the key" in item.text.lower()
    ]


@pytest.fixture
def as_in_1_0_0(monkeypatch):
    """Calls a function at a time when no scope was reserved to the operator."""

    def call(function, *arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(scopes, "publishing", set())
            return function(*arguments, **options)

    return call


@pytest.mark.parametrize(
    ("scope", "livemode", "is_issued"), [(PUBLISH, True, False), (PUBLISH, False, True), ("write:bookings", True, True)]
)
def test_staff_issue_no_live_key_that_publishes(city, administrator, scope, livemode, is_issued):
    values = {"application": make_application(city).pk, "livemode": livemode, "scopes": [scope]}

    page = administrator.post("/admin/city/astadt/apikeys/apikey/add/", values)

    assert ("Only the operator can issue such a key" in text_of(page)) != is_issued
    with city_context(city):
        assert ApiKey.objects.exists() == is_issued


def test_staff_narrow_and_revoke_such_a_key_but_never_widen_or_rotate_it(city, administrator):
    key, plain = make_key(city, PUBLISH, "read:charging", expires_at=in_days(10)).key, make_key(city).key

    def edit(key, names, days):
        return administrator.post(
            admin_url(key, "edit"), {"scopes": names, "expires_at": days and in_days(days).date()}
        )

    assert "scopes" in errors_of(edit(plain, [PUBLISH], ""))
    assert "scopes" in errors_of(edit(key, [PUBLISH, "write:webhooks"], 5))
    assert "expires_at" in errors_of(edit(key, [PUBLISH], 20))
    assert "expires_at" in errors_of(edit(key, [PUBLISH], ""))
    assert "only the operator can rotate it" in text_of(administrator.post(admin_url(key, "rotate"), follow=True))
    assert "only the operator can rotate it" in text_of(administrator.get("/admin/", follow=True))
    assert edit(key, [PUBLISH], 5).status_code == 302
    administrator.post(admin_url(key, "revoke"))

    with city_context(city):
        assert (reloaded(key).scopes, reloaded(key).status, key.successor) == ([PUBLISH], "revoked", None)


def test_the_operator_issues_and_rotates_one_on_the_operator_site(city, operator):
    values = {"application": make_application(city).pk, "livemode": True, "scopes": [PUBLISH]}
    event = {"type": "session.started", "data": {"id": "ses_1", "object": "session"}}

    first = Api((None, secret_in(operator.post(operator_url("add"), {**values, "expires_at": in_days(5).date()}))))
    [key] = operator.get(operator_url("changelist"), {"may": "publish"}).context["cl"].result_list
    [reminder] = to_review(operator)
    second = Api((None, secret_in(operator.post(operator_url("rotate", key)))))

    assert "only you can rotate it" in reminder
    assert [api.post("events", event).status_code for api in (first, second)] == [201, 201]
    assert to_review(operator) == []


def test_after_the_upgrade_the_operator_reviews_what_cities_granted(in_city, operator, as_in_1_0_0):
    application = make_application(in_city)

    def issue(names, actor, **options):
        return as_in_1_0_0(issue_key, application, names, actor=actor, **options).key

    by_clerk, widened = issue([PUBLISH], CLERK), issue(["read:charging"], ACTOR)
    by_command = issue([PUBLISH], ACTOR)
    issue([PUBLISH], Actor(Channel.ADMIN, str(operator.user)))
    issue([PUBLISH], CLERK, livemode=False)
    for key in (widened, by_command):
        as_in_1_0_0(update_key, key, [PUBLISH, "read:charging"], expires_at=None, actor=CLERK)

    with all_cities():
        import_module("apikeys.migrations.0003_approved_scopes").approve_what_the_operator_granted(apps, None)

    first, second = to_review(operator)
    assert first.startswith(f"Astadt gave the key {by_clerk} ")
    assert str(widened) in second
    assert "The key is approved" in text_of(operator.post(operator_url("approve", by_clerk), follow=True))
    operator.post(operator_url("revoke", widened))
    assert to_review(operator) == []


def test_a_key_that_had_nothing_to_approve_is_listed_once_it_has(in_city, operator, as_in_1_0_0, monkeypatch):
    booking, widened = (issue_key(make_application(in_city), ["write:bookings"], actor=CLERK).key for _ in range(2))
    as_in_1_0_0(update_key, widened, [PUBLISH], expires_at=None, actor=CLERK)

    approvals.mark_cleared_keys()
    assert [str(widened) in text for text in to_review(operator)] == [True]

    monkeypatch.setattr(scopes, "publishing", {"write:bookings"})
    for _ in range(2):
        assert [str(booking) in text for text in to_review(operator)] == [True]
        approvals.mark_cleared_keys()
    assert reloaded(widened).cleared_for == approvals.present_mark() != reloaded(booking).cleared_for

    monkeypatch.setattr(scopes, "publishing", set())
    approvals.mark_cleared_keys()
    assert (to_review(operator), reloaded(booking).cleared_for) == ([], approvals.present_mark())
