from datetime import timedelta

import pytest
import time_machine
from django.contrib.sessions.models import Session
from django.utils import timezone

from apikeys import scopes
from apikeys.models import ApiKey, KeyUsage
from tenants.admin.display import admin_url
from tenants.cities import update_city
from tenants.context import city_context
from tenants.models import AuditEntry
from tests.support.admin import after_a_double_click, errors_of, hidden_fields, in_admin, reloaded, secret_in, text_of
from tests.support.factories import ACTOR, Api, make_api, make_application, make_key
from tests.support.people import make_member, signed_in
from tests.support.threads import in_parallel
from tests.support.walks import contents

LIST = "/admin/apikeys/apikey/"
ISSUE = f"{LIST}add/"
PERSONAL = "read:bookings:pii"


def keys_of(city):
    with city_context(city):
        return list(ApiKey.objects.order_by("created_at"))


def listed(client, **query):
    return client.get(LIST, query).context["cl"].result_list


def used(key, ago):
    with city_context(key.municipality_id):
        KeyUsage.objects.filter(key=key).update(last_used_at=timezone.now() - ago)
    return key


def issue(client, application, **values):
    return client.post(ISSUE, {"application": application.pk, "livemode": True, "scopes": ["read:charging"], **values})


def test_an_issued_key_works_with_the_ticked_scopes_until_the_end_of_its_last_day(city, administrator):
    application = make_application(city)
    assert not administrator.get(ISSUE).context["form"]["scopes"].value()

    page = issue(administrator, application, scopes=["write:webhooks"], livemode=False, expires_at="2999-07-01")

    me = Api((None, secret_in(page))).get("me").json()
    assert (me["key"]["scopes"], me["livemode"]) == (["read:webhooks", "write:webhooks"], False)
    assert me["key"]["expires_at"] == "2999-07-01T21:59:59.999Z"
    assert f'curl -H "Authorization: Bearer {secret_in(page)}" http://testserver/api/v1/me' in text_of(page)


def test_a_reload_makes_no_second_key_and_the_secret_is_kept_nowhere(city, administrator):
    application = make_application(city)
    form = hidden_fields(administrator.get(ISSUE))

    first = issue(administrator, application, **form)
    with after_a_double_click():
        again = issue(administrator, application, **form)

    [key], secret = keys_of(city), secret_in(first)[-43:]
    later = [again.text, *(administrator.get(url).text for url in (admin_url(key), ISSUE))]
    sessions = [session.get_decoded() for session in Session.objects.all()]
    assert "already sent" in later[0]
    assert "no-store" in first["Cache-Control"]
    assert secret not in str([later, sessions, administrator.cookies, first.headers, again.headers, contents(city)])


def test_without_an_application_the_way_leads_to_adding_one(administrator):
    assert administrator.get(ISSUE).url == in_admin(administrator.city, "apikeys/application/add/")


@pytest.mark.parametrize("day", ["2020-01-01", "0001-01-01", "9999-12-31", "soon"])
def test_an_impossible_end_is_a_field_error(city, administrator, day):
    assert "expires_at" in errors_of(issue(administrator, make_application(city), expires_at=day))


def test_personal_data_asks_for_the_agreement_and_enters_it(city, administrator):
    application = make_application(city)
    assert "agreement_reference" in errors_of(issue(administrator, application, scopes=[PERSONAL]))
    failed = issue(administrator, application, scopes=[PERSONAL], agreement_reference="AVV 7", expires_at="2020-01-01")
    assert errors_of(failed)
    assert not reloaded(application).has_agreement

    issue(administrator, application, scopes=[PERSONAL], agreement_reference="AVV 7")
    another = issue(administrator, application, scopes=[PERSONAL], agreement_reference="AVV 8")

    assert "AVV 7" in errors_of(another)["agreement_reference"][0]
    assert [key.scopes for key in keys_of(city)] == [["read:bookings", PERSONAL]]


def test_changing_scopes_holds_at_once_and_keeps_the_time_of_day_of_the_end(city, administrator):
    end = timezone.now() + timedelta(days=3)
    api = make_api(city, "read:webhooks", expires_at=end)

    day = end.astimezone(city.zone).date()
    administrator.post(admin_url(api.key, "edit"), {"scopes": ["read:charging"], "expires_at": day})

    assert api.get("webhook_endpoints").status_code == 403
    assert (reloaded(api.key).scopes, reloaded(api.key).expires_at) == (["read:charging"], end)


def test_the_list_shows_sorts_filters_and_searches_by_use_and_id(city, administrator):
    never, recent, old = (make_key(city).key for _ in range(3))
    used(recent, timedelta(hours=2))
    used(old, timedelta(days=100))

    german = administrator.get(LIST, headers={"Accept-Language": "de"})
    assert all(text in text_of(german) for text in ("Zuletzt verwendet", "noch nie", "vor 2 Stunden"))
    column = german.context["cl"].list_display.index("last_used")
    assert listed(administrator, o=column) == listed(administrator, o=-column)[::-1] == [never, old, recent]
    assert [listed(administrator, used=when) for when in ("never", "day", "long_ago")] == [[never], [recent], [old]]
    assert listed(administrator, q=str(old)) == listed(administrator, q=old.id[:10]) == [old]


def test_a_rotation_keeps_both_keys_valid_until_the_old_one_is_revoked(city, administrator):
    old = make_api(city, "read:charging")
    new = Api((None, secret_in(administrator.post(admin_url(old.key, "rotate")))))

    assert new.get("me").json()["key"]["scopes"] == old.get("me").json()["key"]["scopes"]
    for key in keys_of(city):
        assert f"Old key {old.key}, last used: just now" in text_of(administrator.get(admin_url(key)))
    assert "will stop working" in text_of(administrator.get(admin_url(old.key, "revoke")))

    page = administrator.post(admin_url(old.key, "revoke"), {"reason": "Replaced"}, follow=True)

    assert (old.get("me").status_code, new.get("me").status_code) == (401, 200)
    assert all(text in text_of(page) for text in ("because it was revoked", administrator.user.email, "Replaced"))
    assert listed(administrator, status="revoked") == [old.key]


@pytest.mark.django_db(transaction=True)
def test_two_people_rotate_and_revoke_at_the_same_moment(city):
    key = make_key(city).key
    clients = [signed_in(make_member(city, email=f"{name}@astadt.example")) for name in ("one", "two")]

    def both(page):
        return in_parallel(lambda n: clients[n].post(admin_url(key, page), {"reason": clients[n].user.email}), 2)

    assert sorted('id="secret"' in response.text for response in both("rotate")) == [False, True]
    both("revoke")

    revoked, _successor = keys_of(city)
    with city_context(city):
        [entry] = AuditEntry.objects.filter(action="key.revoked")
    assert revoked.revoked_by == revoked.revocation_reason == entry.actor


def test_the_admin_names_the_reason_behind_a_401(city, other_city, administrator):
    def diagnosis(token):
        page = administrator.post(f"{LIST}diagnose/", {"token": token}, follow=True)
        assert token[-30:] not in page.text
        return text_of(page)

    token = make_key(city, expires_at=timezone.now() + timedelta(hours=1)).token

    assert "The API accepts this key" in diagnosis(f" {token}\n")
    assert "not a whole key" in diagnosis(token[:-1])
    assert "this text differs" in diagnosis(token.replace("_live_", "_test_"))
    assert "This city has no key" in diagnosis(make_key(other_city).token)
    with time_machine.travel(timezone.now() + timedelta(hours=2)):
        assert "because it expired" in diagnosis(token)
    update_city(city, actor=ACTOR, api_override=False)
    assert "plan does not include the API" in diagnosis(token)


def test_a_key_needs_a_scope(city, administrator):
    assert "Tick at least one" in errors_of(issue(administrator, make_application(city), scopes=[]))["scopes"][0]


def test_unticking_a_scope_that_another_includes_is_refused(city, administrator):
    key = make_key(city, "write:webhooks").key

    page = administrator.post(admin_url(key, "edit"), {"scopes": ["write:webhooks"]})

    assert "Untick both, or neither" in errors_of(page)["scopes"][0]


def test_a_scope_whose_catalogue_is_gone_is_shown_and_kept(city, administrator, monkeypatch):
    key = make_key(city, "read:charging").key
    monkeypatch.delitem(scopes.registry, "read:charging")
    assert "its product is switched off" in text_of(administrator.get(admin_url(key, "edit")))

    administrator.post(admin_url(key, "edit"), {"scopes": ["read:charging", "read:vehicles"]})

    assert reloaded(key).scopes == ["read:charging", "read:vehicles"]


def test_doing_it_again_says_that_nothing_changed(city, administrator):
    key = make_key(city, "read:charging").key

    def send(page, **values):
        return text_of(administrator.post(admin_url(key, page), values, follow=True))

    assert "Saved." in send("edit", scopes=["read:vehicles"])
    assert "Nothing was changed" in send("edit", scopes=["read:vehicles"])
    assert "The key is revoked." in send("revoke")
    assert "already revoked" in send("revoke")


def test_when_the_plan_loses_the_api_the_keys_and_the_overview_say_so(city, administrator):
    key = make_key(city).key
    make_key(city, application=make_application(city, "Backend", is_operator=True))

    update_city(city, api_override=False, actor=ACTOR)

    for url in (LIST, admin_url(key), admin_url(key.application)):
        assert text_of(administrator.get(url)).count("Not in the plan") == 1
    assert "so 1 key is refused" in text_of(administrator.get("/admin/", follow=True))
