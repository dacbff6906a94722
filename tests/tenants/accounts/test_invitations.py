from datetime import timedelta

import pytest
import time_machine
from django.test import Client
from django.utils import timezone

from tenants.accounts import invitations, team
from tenants.cities import update_city
from tenants.context import city_context
from tenants.mail import send_queued_mail
from tenants.models import Invitation, Membership, QueuedMail
from tests.support.factories import ACTOR
from tests.support.people import PASSWORD, enrol, mailed_links, make_member, make_operator, signed_in
from tests.support.processes import Processes, free_port

INVITE = "/admin/tenants/membership/invite/"
NEW = "new@astadt.example"
CHOSEN = dict.fromkeys(["new_password1", "new_password2"], "a password of my own")


def invite(administrator, email=NEW, **more):
    administrator.post(INVITE, {"email": email, "role": "viewer", **more})
    return mailed_links(email.lower())[-1]


def roles(city, email):
    with city_context(city):
        return list(Membership.objects.filter(user__email=email).values_list("role", flat=True))


def test_a_newcomer_chooses_a_password_and_is_in(city, administrator, client):
    link = invite(administrator, "New@Astadt.example")
    assert city.name in client.get(link).text
    assert roles(city, NEW) == []  # a mail scanner's visit accepts nothing

    assert "Welcome" in client.post(link, CHOSEN, follow=True).text

    assert roles(city, NEW) == ["viewer"]
    assert Client().post(link, CHOSEN).status_code == 404


@pytest.mark.parametrize("password", ["short", "password1234", "123456789012345", NEW])
def test_a_weak_password_is_refused(administrator, client, password):
    response = client.post(invite(administrator), dict.fromkeys(CHOSEN, password))

    assert response.context["form"].errors
    assert team.find_user(NEW) is None


def test_a_link_ends_when_altered_replaced_withdrawn_expired_or_its_city_is_closed(city, administrator, client):
    first = invite(administrator)
    assert client.get(first[:-3] + "xx/").status_code == 404
    second = invite(administrator)
    assert (client.get(first).status_code, client.get(second).status_code) == (404, 200)
    with time_machine.travel(timezone.now() + timedelta(days=7, minutes=1)):
        assert client.get(second).status_code == 404
    update_city(city, actor=ACTOR, is_active=False)
    assert "Astadt is not active" in client.get(second).text
    assert client.post(second, {"new_password1": PASSWORD, "new_password2": PASSWORD}).status_code == 403
    update_city(city, actor=ACTOR, is_active=True)
    with city_context(city):
        administrator.post(f"/admin/tenants/invitation/{Invitation.objects.get().pk}/withdraw/")
    assert client.get(second).status_code == 404


def test_one_address_in_two_cities_and_twice_in_one(city, other_city, administrator):
    invite(administrator)
    invite(signed_in(make_member(other_city)))
    assert [Client().get(link).status_code for link in mailed_links(NEW)] == [200, 200]

    again = administrator.post(INVITE, {"email": administrator.user.email.upper(), "role": "viewer"})

    assert list(again.context["form"].errors) == ["email"]


def test_a_city_can_flood_neither_one_mailbox_nor_many(city, other_city, administrator, operator, monkeypatch):
    def send(email, client=administrator, page=INVITE):
        return client.post(page, {"email": email, "role": "viewer"}, follow=True).text

    monkeypatch.setattr(invitations, "PER_CITY_AND_DAY", 6)
    link = [invite(administrator) for _time in range(5)][-1]

    for spelling in (NEW, "New+6@astadt.example"):
        assert "invited 5 times today" in send(spelling)
    assert Client().get(link).status_code == 200
    assert "is saved" in send("second@astadt.example")
    assert "sent 6 invitations today" in send("third@astadt.example")
    assert "is saved" in send(NEW, signed_in(make_member(other_city)))
    assert "is saved" in send(NEW, operator, f"/operator/tenants/municipality/{city.pk}/invite/")
    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        assert "is saved" in send(NEW, signed_in(administrator.user))


def test_extra_fields_gain_nothing(city, other_city, administrator, client):
    extra = {"is_superuser": "on", "is_staff": "on", "groups": 1, "municipality": other_city.pk, "city": other_city.pk}

    client.post(invite(administrator, **extra), CHOSEN | extra | {"role": "administrator"})

    user = team.find_user(NEW)
    assert (user.is_superuser, user.is_staff, user.groups.count()) == (False, False, 0)
    assert (roles(city, NEW), roles(other_city, NEW)) == (["viewer"], [])
    assert client.get("/admin/", follow=True).wsgi_request.city == city


@pytest.mark.parametrize("who", ["operator", "staff of B"])
def test_an_existing_account_joins_only_by_its_own_acceptance(city, other_city, administrator, client, who):
    user = make_operator() if who == "operator" else make_member(other_city)
    link = invite(administrator, user.email)

    assert client.post(link, CHOSEN).url.startswith("/admin/login/")
    assert "another e-mail address" in administrator.post(link, CHOSEN).text
    signed_in(user).get("/admin/")
    assert roles(city, user.email) == []

    signed_in(user).post(link, CHOSEN)

    assert roles(city, user.email) == ["viewer"]
    assert team.find_user(user.email).check_password(PASSWORD)


def test_accepting_needs_the_second_step_too(city, other_city, administrator, client):
    user = make_member(other_city)
    enrol(user)
    client.post("/admin/login/", {"username": user.email, "password": PASSWORD})

    assert client.post(invite(administrator, user.email)).url.startswith("/account/code/")
    assert roles(city, user.email) == []


def test_only_operators_see_the_link(city, administrator, operator):
    link = invite(administrator)
    with city_context(city):
        page = f"tenants/invitation/{Invitation.objects.get().pk}/change/"
        mail = f"tenants/queuedmail/{QueuedMail.objects.get().pk}/change/"

    assert link in operator.get(f"/operator/{page}").text
    for path in (page, mail, "tenants/membership/", "tenants/auditentry/"):
        assert link not in administrator.get(f"/admin/{path}").text


def test_the_city_is_told_when_mail_waits(city, other_city, administrator, settings):
    invite(administrator)
    assert "no mail server is set up" in administrator.get("/admin/").text
    assert "E-mails are waiting" not in signed_in(make_member(other_city)).get("/admin/").text

    settings.STADTTOR_SENDS_MAIL = True
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    send_queued_mail()

    assert "the mail server did not take them" in administrator.get("/admin/").text


def test_long_expired_invitations_are_forgotten(in_city):
    invitations.invite("old@astadt.example", "viewer", actor=ACTOR)
    with time_machine.travel(timezone.now() + timedelta(days=38)):
        invitations.invite(NEW, "viewer", actor=ACTOR)
        invitations.forget_expired()

    assert [invitation.email for invitation in Invitation.objects.all()] == [NEW]


def test_createcity_prints_the_same_link_when_repeated(tmp_path):
    processes = Processes(tmp_path, STADTTOR_BASE_URL="https://tor.example")

    first = processes.json("createcity", "astadt", "--admin-email", "Amt@astadt.example")

    assert first["invitation_url"].startswith("https://tor.example/account/invitation/")
    assert processes.json("createcity", "astadt", "--admin-email", "amt@astadt.example") == first
    refused = processes.run("createcity", "bedorf", "--admin-email", "no address")
    assert (refused.returncode, refused.stderr.count("\n"), "email" in refused.stderr) == (1, 1, True)
    assert [city["slug"] for city in processes.json("listcities")["data"]] == ["astadt"]
