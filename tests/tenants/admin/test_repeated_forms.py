"""A form that the browser sends twice takes effect once, and the second answer is the first again."""

import re

import pytest
from django.test import Client

from tenants.accounts import invitations
from tenants.admin.sites import city_site, operator_site
from tenants.context import city_context
from tenants.models import Invitation, Submission
from tests.support.admin import after_a_double_click, hidden_fields, in_admin, secret_in, text_of
from tests.support.factories import ACTOR
from tests.support.people import PASSWORD, app_code, enrol, make_member, signed_in
from tests.support.threads import in_parallel
from tests.support.walks import admin_pages

INVITE = "/admin/tenants/membership/invite/"
GUEST = {"email": "new@astadt.example", "role": "viewer"}


def double_click(client, url, **entries):
    """The browser drops the first answer, cookies included, and shows the second."""
    form = hidden_fields(client.get(url)) | entries
    client.handler.enforce_csrf_checks = True
    cookies = {name: cookie.value for name, cookie in client.cookies.items()}
    client.post(url, form)
    client.cookies.clear()
    client.cookies.load(cookies)
    second = client.post(url, form)
    return client.get(second["Location"], follow=True) if second.status_code == 302 else second


def invitations_of(city):
    with city_context(city):
        return Invitation.objects.count()


def test_every_form_carries_the_token_that_identifies_its_submission(filled, city, administrator, operator):
    forms = 0
    for site, client in ((city_site, administrator), (operator_site, operator)):
        for page in admin_pages(site, city):
            body = client.get(page.url, follow=True).getvalue().decode(errors="replace")
            for form in re.findall(r'<form[^>]*method="post".*?</form>', body, re.DOTALL):
                forms += 1
                assert 'name="csrfmiddlewaretoken"' in form or "<button" not in form, page.url
    assert forms > 100


def test_signing_in(city):
    page = double_click(Client(), "/admin/login/", username=make_member(city).email, password=PASSWORD)

    assert (page.status_code, page.wsgi_request.path) == (200, in_admin(city))


def test_accepting_an_invitation(city):
    with city_context(city):
        link = invitations.link(invitations.invite(GUEST["email"], "viewer", actor=ACTOR))

    page = double_click(Client(), link, new_password1=PASSWORD, new_password2=PASSWORD)

    assert (page.status_code, page.wsgi_request.path) == (200, in_admin(city))


def test_turning_on_the_second_step_shows_recovery_codes_that_work(administrator):
    secret = hidden_fields(administrator.get("/admin/two-step/setup/"))["secret"]

    page = double_click(administrator, "/admin/two-step/setup/", secret=secret, code=app_code(secret))

    renewed = double_click(administrator, "/admin/two-step/", code=secret_in(page).split()[0])
    assert secret_in(renewed) != secret_in(page)


def test_making_new_codes_shows_the_ones_that_work(city):
    user = make_member(city)
    codes = enrol(user)
    client = signed_in(user)

    shown = secret_in(double_click(client, "/admin/two-step/", code=codes[0])).split()

    assert len(secret_in(double_click(client, "/admin/two-step/", code=shown[0])).split()) == len(codes)


@pytest.mark.parametrize("follows_first_answer", [False, True])
def test_the_forms_messages_are_shown_once(city, administrator, follows_first_answer):
    form = hidden_fields(administrator.get(INVITE)) | GUEST
    first = administrator.post(INVITE, form)
    if follows_first_answer:
        administrator.get(first["Location"])

    second = administrator.post(INVITE, form)

    assert "invitation" not in "".join(cookie.value for cookie in second.cookies.values())
    pages = [text_of(administrator.get(second["Location"])) for _load in range(2)]
    assert [page.count("The invitation is saved.") for page in pages] == [1, 0]


def test_a_later_repeat_says_so_and_does_nothing(city, administrator):
    form = hidden_fields(administrator.get(INVITE)) | GUEST
    administrator.post(INVITE, form)

    with after_a_double_click():
        page = administrator.post(INVITE, form)

    assert (page.status_code, invitations_of(city)) == (409, 1)
    assert "Nothing was done a second time" in text_of(page)


def test_another_browser_does_not_get_the_first_answer(city):
    user, client = make_member(city), Client()
    form = hidden_fields(client.get("/admin/login/")) | {"username": user.email, "password": PASSWORD}
    client.post("/admin/login/", form)
    other = Client()
    other.force_login(make_member(city, "viewer"))

    assert other.post("/admin/login/", form).status_code == 409


def test_the_kept_answer_is_unreadable_without_the_form(administrator):
    secret = hidden_fields(administrator.get("/admin/two-step/setup/"))["secret"]

    page = double_click(administrator, "/admin/two-step/setup/", secret=secret, code=app_code(secret))

    assert secret_in(page).split()[0] not in str(list(Submission.objects.values()))


@pytest.mark.django_db(transaction=True)
def test_requests_that_arrive_together_take_effect_once_and_get_one_answer(city):
    user = make_member(city)
    clients = [signed_in(user) for _ in range(3)]
    for client in clients:
        client.cookies = clients[0].cookies
    form = hidden_fields(clients[0].get(INVITE)) | GUEST

    answers = in_parallel(lambda n: clients[n].post(INVITE, form), len(clients))

    assert len({(answer.status_code, answer.get("Location"), answer.content) for answer in answers}) == 1
    assert invitations_of(city) == 1
