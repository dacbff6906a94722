from datetime import timedelta

import pytest
import time_machine
from axes.models import AccessAttempt
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

from tenants.accounts import sign_in
from tests.support.admin import in_admin
from tests.support.people import PASSWORD, enrol, mailed_links, make_member, make_operator, signed_in

NEW_PASSWORD = "another long password"
CHOSEN = dict.fromkeys(["new_password1", "new_password2"], NEW_PASSWORD)


@pytest.fixture
def email(city):
    return make_member(city).email


def attempt(name, password=PASSWORD, site="admin", **environ):
    return Client(**environ).post(f"/{site}/login/", {"username": name, "password": password})


def lock_out(name, **environ):
    for spelling in (name, name.upper(), f" {name} ", name.title(), name):
        attempt(spelling, "a wrong guess", **environ)


def reset_password(client, email):
    client.post("/account/password/", {"email": email})
    return client.post(client.get(mailed_links(email)[-1]).url, CHOSEN)


def test_staff_sign_in_with_their_address_and_operators_also_with_their_name(email):
    operator = make_operator()

    assert attempt(f" {email.upper()} ").url == "/admin/"
    assert attempt(operator.email, site="operator").url == attempt("operator", site="operator").url == "/operator/"


def test_an_unknown_address_and_a_wrong_password_look_alike(email):
    assert attempt(email, "wrong").context["form"].errors == attempt("nobody@astadt.example").context["form"].errors


def test_signing_in_leads_to_no_other_site(email, client):
    form = {"username": email, "password": PASSWORD, "next": "https://elsewhere.example/"}
    assert client.post("/admin/login/", form).url == "/admin/"


def test_five_failures_lock_that_name_at_that_address_for_a_while(city, email):
    colleague = make_member(city, "viewer")

    lock_out(email)

    assert attempt(email).status_code == 429
    assert attempt(colleague.email).status_code == attempt(email, REMOTE_ADDR="192.0.2.7").status_code == 302
    assert attempt(email, HTTP_X_FORWARDED_FOR="192.0.2.7").status_code == 429
    assert "wrong guess" not in str(list(AccessAttempt.objects.values()))
    with time_machine.travel(timezone.now() + timedelta(minutes=16)):
        assert attempt(email).status_code == 302


def test_behind_a_proxy_the_address_is_the_one_that_the_proxy_saw(email, settings):
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")

    lock_out(email, HTTP_X_FORWARDED_FOR="2001:db8::1")

    assert attempt(email, HTTP_X_FORWARDED_FOR="192.0.2.7, 2001:db8::2").status_code == 429
    assert attempt(email, HTTP_X_FORWARDED_FOR="192.0.2.7").status_code == 302
    assert attempt(email, HTTP_X_FORWARDED_FOR="unknown").status_code == 302


def test_a_reset_link_works_once_lifts_the_lockout_and_ends_other_sessions(city, email, client):
    elsewhere = signed_in(make_member(city))
    lock_out(email)

    reset_password(client, email)

    assert attempt(email, NEW_PASSWORD).status_code == 302
    assert elsewhere.get("/admin/").status_code == 302
    assert "already used" in Client().get(mailed_links(email)[0], follow=True).text


def test_a_reset_does_not_replace_the_second_step(city, email, client):
    enrol(make_member(city))

    reset_password(client, email)
    client.post("/admin/login/", {"username": email, "password": NEW_PASSWORD})

    assert client.get("/admin/").url.startswith("/account/code/")


def test_changing_the_password_needs_the_old_one_and_keeps_this_session(administrator):
    assert administrator.post("/admin/password/", CHOSEN | {"old_password": "wrong"}).context["form"].errors

    page = administrator.post("/admin/password/", CHOSEN | {"old_password": PASSWORD}, follow=True)

    assert page.wsgi_request.path == in_admin(administrator.city)
    assert attempt(administrator.user.email, NEW_PASSWORD).status_code == 302


def test_someone_who_is_signed_in_skips_the_form(administrator):
    assert administrator.get("/admin/login/").url == in_admin(administrator.city)


def test_signing_out_ends_the_session(administrator):
    assert administrator.post("/admin/logout/").url == "/admin/login/"
    assert administrator.get("/admin/").status_code == 302


def test_expired_sessions_and_attempts_are_forgotten(email):
    attempt(email)
    attempt(email, "wrong")
    sign_in.forget_expired()
    assert (Session.objects.count(), AccessAttempt.objects.count()) == (1, 1)

    with time_machine.travel(timezone.now() + timedelta(hours=13)):
        sign_in.forget_expired()

    assert (Session.objects.count(), AccessAttempt.objects.count()) == (0, 0)


def test_asking_for_a_reset_tells_nothing_and_floods_nobody(city, client, settings):
    settings.STADTTOR_SENDS_MAIL = True
    known = make_member(city).email

    def ask(address):
        return [
            str(text) for text in client.post("/account/password/", {"email": address}, follow=True).context["messages"]
        ]

    [first], *later = ask(known), ask(known), ask("nobody@astadt.example")

    assert later == [[first], [first]]
    assert "at most one every five minutes" in first
    assert (len(mailed_links(known)), mailed_links("nobody@astadt.example")) == (1, [])


@pytest.mark.parametrize("ended_by", ["signing in", "a new password"])
def test_a_reset_link_that_has_stopped_working_is_replaced_at_once(city, client, ended_by):
    user = make_member(city)
    sign_in.request_password_reset(user.email)
    if ended_by == "signing in":
        signed_in(user)
    else:
        form = client.get(mailed_links(user.email)[0]).url
        client.post(form, dict.fromkeys(["new_password1", "new_password2"], "a gate for the new year"))

    for _request in range(2):
        sign_in.request_password_reset(user.email)

    assert [client.get(link, follow=True).context["validlink"] for link in mailed_links(user.email)] == [False, True]
