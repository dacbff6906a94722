from datetime import timedelta

import pytest
import time_machine
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import connection
from django.utils import timezone

from tenants.accounts import two_factor
from tenants.admin.sites import city_site
from tenants.cities import find_city, update_city
from tenants.models import Authenticator, User
from tests.support.admin import hidden_fields, in_admin
from tests.support.factories import ACTOR
from tests.support.people import PASSWORD, SECRET, StaffClient, app_code, enrol, make_member, make_operator, signed_in
from tests.support.walks import admin_pages

SETUP = "/admin/two-step/setup/"


@pytest.fixture
def user(city):
    return make_member(city)


@pytest.fixture(autouse=True)
def clock():
    with time_machine.travel(timezone.now(), tick=False) as clock:
        yield clock


def after_password(user):
    client = StaffClient()
    client.city = find_city("astadt")
    client.post("/admin/login/", {"username": user.email, "password": PASSWORD})
    return client


def gets_in(user, code):
    client = after_password(user)
    client.post("/account/code/", {"code": code})
    return client.get("/admin/").status_code == 200


def test_setting_up_needs_a_right_code_and_ends_sessions_that_had_only_the_password(user):
    client, elsewhere = signed_in(user), signed_in(user)
    secret = client.get(SETUP).context["secret"]

    wrong = client.post(SETUP, {"secret": secret, "code": app_code(secret, 5)})
    assert (list(wrong.context["form"].errors), wrong.context["secret"]) == (["code"], secret)
    codes = client.post(SETUP, {"secret": secret, "code": app_code(secret)}).context["secret"].split()

    assert len(set(codes)) == 10
    assert client.get("/admin/").status_code == 200
    assert elsewhere.get("/admin/").url.startswith("/account/code/")
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM tenants_authenticator")
        stored = str([cursor.fetchall(), [session.get_decoded() for session in Session.objects.all()]])
    assert not any(text in stored for text in (secret, codes[0], codes[0].replace("-", "")))


def test_the_password_alone_opens_no_page(city, user):
    operator = make_operator()
    enrol(user)
    enrol(operator)
    client = after_password(user)

    for page in admin_pages(city_site, city):
        assert client.post(page.url).url.startswith("/account/code/"), page.url
    assert after_password(operator).get("/operator/").url.startswith("/account/code/")


def test_each_code_works_once(user, clock):
    recovery = enrol(user)
    clock.shift(30)
    code = app_code()

    assert gets_in(user, f"{code[:3]} {code[3:]}")
    assert gets_in(user, recovery[0].upper())
    for used in (code, recovery[0]):
        clock.shift(4)
        assert not gets_in(user, used)


def test_wrong_codes_slow_guessing_down_across_sessions(user, clock):
    enrol(user)
    for _guess in range(6):
        clock.shift(timedelta(minutes=1))
        assert not gets_in(user, "²³¹000")

    assert not gets_in(user, app_code())
    clock.shift(33)
    assert gets_in(user, app_code())


def test_new_recovery_codes_and_removal_each_need_a_code(user, clock):
    old = enrol(user)
    client = signed_in(user)
    assert client.post("/admin/two-step/", {"remove": "", "code": "nope"}).context["form"].errors
    clock.shift(2)

    new = client.post("/admin/two-step/", {"code": old[0]}).context["secret"].split()
    assert not gets_in(user, old[1])
    clock.shift(2)
    client.post("/admin/two-step/", {"remove": "", "code": new[0]})

    assert after_password(user).get("/admin/").status_code == 200


def test_a_city_that_requires_it_opens_only_the_set_up(city, other_city, viewer):
    update_city(city, actor=ACTOR, requires_two_factor=True)
    make_member(other_city, email=viewer.user.email)

    for page in admin_pages(city_site, city):
        assert page.url == SETUP or viewer.get(page.url).url == in_admin(city, SETUP), page.url
    assert viewer.get(in_admin(other_city)).status_code == 200

    viewer.post(SETUP, {"secret": SECRET, "code": app_code()})

    assert viewer.get("/admin/").status_code == 200


@pytest.mark.parametrize(("wrong_codes", "wait"), [(1, "1 second."), (6, "32 seconds."), (10, "9 minutes.")])
def test_the_pause_after_wrong_codes_says_how_long_it_lasts(city, wrong_codes, wait):
    user = make_member(city)
    [code, *_more] = enrol(user)
    Authenticator.objects.update(throttling_failure_count=wrong_codes, throttling_failure_timestamp=timezone.now())

    with pytest.raises(ValidationError, match=f"Try again in {wait}"):
        two_factor.verify(user, code)


def test_a_setup_in_a_second_tab_says_that_its_key_was_not_saved(administrator):
    first, second = (hidden_fields(administrator.get("/admin/two-step/setup/")) for _tab in range(2))
    administrator.post("/admin/two-step/setup/", first | {"code": app_code(first["secret"])})

    page = administrator.post("/admin/two-step/setup/", second | {"code": app_code(second["secret"])}, follow=True)

    assert "The key from this page was not saved" in page.text
    assert Authenticator.objects.get().secret == first["secret"]


def test_asking_for_new_codes_after_a_reset_says_that_there_are_none(city):
    user = make_member(city)
    codes = enrol(user)
    two_factor.disable(user, actor=ACTOR)
    client = signed_in(User.objects.get(pk=user.pk))

    assert "was removed in the meantime" in client.post("/admin/two-step/", {"code": codes[0]}, follow=True).text
