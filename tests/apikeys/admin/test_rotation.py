from datetime import timedelta

import time_machine
from django.utils import timezone

from apikeys.applications import update_application
from apikeys.keys import revoke_key, update_key
from tenants.admin.display import admin_url
from tests.support.admin import hidden_fields, secret_in, text_of
from tests.support.factories import ACTOR, Api, in_days, make_application, make_key

PERSONAL = ["read:bookings", "read:bookings:pii"]


def test_a_successor_keeps_a_scope_whose_agreement_has_lapsed(in_city, administrator):
    application = make_application(in_city, agreement_reference="AVV 7")
    key = make_key(in_city, *PERSONAL, application=application).key
    update_application(application, agreement_ends_at=in_days(-1), actor=ACTOR)
    assert "read:bookings:pii Without effect" in text_of(administrator.get(admin_url(key, "rotate")))

    successor = Api((None, secret_in(administrator.post(admin_url(key, "rotate")))))

    assert successor.get("me").json()["key"]["effective_scopes"] == ["read:bookings"]
    update_application(application, agreement_ends_at=None, actor=ACTOR)
    assert successor.get("me").json()["key"]["effective_scopes"] == PERSONAL


def test_the_old_end_is_shown_and_the_same_lifetime_proposed(in_city, administrator):
    with time_machine.travel(in_days(-80)):
        key = make_key(in_city, "read:charging", expires_at=in_days(90) + timedelta(milliseconds=1)).key

    page = administrator.get(admin_url(key, "rotate"))

    old_end = key.expires_at.astimezone(in_city.zone)
    assert f"The old key's end is {old_end.day} {old_end:%b %Y}" in text_of(page)
    assert f'value="{timezone.localdate(in_days(90), in_city.zone)}"' in page.text


def test_a_key_whose_successor_was_revoked_is_rotated_again(in_city, administrator):
    key = make_key(in_city, "read:charging").key
    administrator.post(admin_url(key, "rotate"))
    assert "already has a successor" in text_of(administrator.post(admin_url(key, "rotate"), follow=True))
    first = revoke_key(key.successor, actor=ACTOR)

    second = Api((None, secret_in(administrator.post(admin_url(key, "rotate")))))

    assert second.get("me").json()["id"] == key.successor.id
    assert f"{first}, {key.successor}" in text_of(administrator.get(admin_url(key)))


def test_an_expired_key_is_not_said_to_keep_working(in_city, administrator):
    with time_machine.travel(in_days(-2)):
        key = make_key(in_city, "read:charging", expires_at=in_days(1)).key

    assert "has expired, and stays so" in text_of(administrator.get(admin_url(key, "rotate")))
    assert "stays valid" not in text_of(administrator.post(admin_url(key, "rotate")))


def test_no_successor_gets_scopes_that_the_page_did_not_show(in_city, administrator):
    key = make_key(in_city, "read:charging").key
    form = hidden_fields(administrator.get(admin_url(key, "rotate")))
    update_key(key, ["read:bookings"], expires_at=None, actor=ACTOR)

    assert administrator.post(admin_url(key, "rotate"), form).status_code == 409
    assert key.successor is None
