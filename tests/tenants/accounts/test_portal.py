from datetime import timedelta
from urllib.parse import urlsplit

import pytest
import time_machine
from django.core.exceptions import ValidationError
from django.test import Client
from django.utils import timezone

from apikeys.operator.keys import revoke_operator_key
from apikeys.operator.models import OperatorKey
from tenants.accounts import invitations, portal, sign_in, team
from tenants.admin.sites import city_site, operator_site
from tenants.cities import update_city
from tenants.context import all_cities, city_context
from tenants.models import AuditEntry, Membership, PortalSession, SignInEntry, User, current_city
from tests.support.admin import entries_of, in_admin, text_of
from tests.support.factories import ACTOR, make_city
from tests.support.operator_api import make_operator_api
from tests.support.people import PASSWORD, enrol, mailed_links, make_member, make_operator, signed_in
from tests.support.rows import fill
from tests.support.threads import in_parallel
from tests.support.walks import admin_pages, contents

BACK = "https://portal.example/home?a=1&b=2"
CLERK = "clerk@astadt.example"


def link(city, email=CLERK, role="administrator", return_url=BACK):
    with city_context(city):
        return urlsplit(portal.make_link(email, role, return_url, actor=ACTOR).url).path


def visitor(city, *arguments, client=None, **options):
    client = client or Client()
    assert client.post(link(city, *arguments, **options)).url == in_admin(city)
    return client


def is_signed_out(client, url):
    return "/login/?next=" in client.get(url).get("Location", "")


def test_the_page_uses_nothing_up_and_its_button_works_once(city, client):
    url = link(city)

    for _look in range(2):
        assert f"{city.name} as {CLERK}" in text_of(client.get(url))
    page = client.post(url, follow=True)

    assert (page.wsgi_request.path, page.wsgi_request.role) == (in_admin(city), "administrator")
    assert 'href="https://portal.example/home?a=1&amp;b=2"' in page.text
    latecomer = Client()
    assert latecomer.get(url).status_code == latecomer.post(url).status_code == 410
    assert "portal.example" in latecomer.get(url).text
    assert is_signed_out(latecomer, in_admin(city))
    assert latecomer.get(f"{url[:-2]}/").status_code == 404
    with city_context(city):
        recorded = SignInEntry.objects.order_by("id").values_list("event", "person", "method")
        assert list(recorded) == [("succeeded", CLERK, "portal"), ("failed", CLERK, "portal")]
    assert url.split("/")[-2] not in str(contents(city))


def test_the_operator_api_shows_the_link_once_and_only_to_a_key_that_manages(city, client):
    api, route, wanted = make_operator_api(), f"cities/{city.slug}/portal_sessions", {"email": CLERK, "role": "viewer"}

    first, replay = (api.post(route, wanted, idempotency_key="once") for _time in range(2))

    assert (first.status_code, first.json()["return_url"]) == (201, None)
    assert replay.json() == {name: value for name, value in first.json().items() if name != "url"}
    assert client.post(urlsplit(first.json()["url"]).path, follow=True).wsgi_request.role == "viewer"
    assert make_operator_api("publish").post(route, wanted).status_code == 403
    assert api.post("cities/nowhere/portal_sessions", wanted).status_code == 404
    refused = api.post(route, wanted | {"return_url": "javascript:alert(1)"})
    assert (refused.status_code, "return_url" in refused.text) == (400, True)


@pytest.mark.parametrize("ended_by", ["revocation", "expiry"])
def test_the_end_of_an_operator_key_ends_its_links_and_sessions_and_no_others(city, ended_by):
    def link_by(api):
        return urlsplit(api.made(f"cities/{city.slug}/portal_sessions", {"email": CLERK, "role": "viewer"})["url"]).path

    stolen, thief, clerk = make_operator_api(name="Stolen"), Client(), Client()
    thief.post(link_by(stolen))
    clerk.post(link_by(make_operator_api()))
    unused = link_by(stolen)
    keys = OperatorKey.objects.filter(name="Stolen")
    keys.update(expires_at=timezone.now() + timedelta(hours=1))
    assert thief.get(in_admin(city)).status_code == 200

    if ended_by == "revocation":
        revoke_operator_key(keys.get(), actor=ACTOR)
    else:
        keys.update(expires_at=timezone.now())

    assert is_signed_out(thief, in_admin(city))
    assert Client().post(unused).status_code == 404
    assert clerk.get(in_admin(city)).status_code == 200


def test_presses_on_a_spent_link_are_recorded_ten_times_in_a_quarter_of_an_hour(city):
    url, other = link(city), link(city, "other@astadt.example")

    for number in range(14):
        Client(REMOTE_ADDR=f"192.0.2.{number}").post(url)
    with time_machine.travel(timezone.now() + timedelta(minutes=14)):
        for spent in (url, other):
            Client().post(spent)
    with time_machine.travel(timezone.now() + timedelta(minutes=16)):
        Client().post(url)

    with city_context(city):
        failed = SignInEntry.objects.filter(event="failed").order_by("id").values_list("person", flat=True)
        assert list(failed) == [*[CLERK] * 10, "other@astadt.example", CLERK]


def test_another_site_cannot_press_the_button(city):
    assert Client(enforce_csrf_checks=True).post(link(city)).status_code == 403


def test_of_two_browsers_at_once_only_one_gets_in(transactional_db):
    url = link(make_city("astadt"))

    assert sorted(in_parallel(lambda _number: Client().post(url).status_code, 2)) == [302, 410]


def test_a_link_lasts_five_minutes_and_its_session_twelve_hours_however_busy(city):
    late, client, start = link(city), visitor(city), timezone.now()

    with time_machine.travel(start + timedelta(minutes=5, seconds=1)):
        assert Client().post(late).status_code == 410
    with time_machine.travel(start + timedelta(hours=11)):
        sign_in.forget_expired()
        client.session.save()  # as any message does, which renews Django's own expiry
        assert client.get(in_admin(city)).status_code == 200
    with time_machine.travel(start + timedelta(hours=12, minutes=1)):
        assert is_signed_out(client, in_admin(city))
    with time_machine.travel(start + timedelta(hours=13)), all_cities():
        sign_in.forget_expired()
        assert not PortalSession.objects.exists()


@pytest.mark.parametrize("whose", ["a stranger's", "a member's", "an operator's"])
def test_whatever_the_address_it_reaches_one_city_and_no_account(city, other_city, whose):
    user = make_operator() if whose == "an operator's" else make_member(other_city, email="both@kreis.example")
    if whose == "a member's":
        make_member(city, email=user.email)
        enrol(user)
    update_city(city, actor=ACTOR, requires_two_factor=True)
    with city_context(make_city("zell")):
        invitations.invite(user.email, "administrator", actor=ACTOR)
    client = signed_in(user)
    client.city, before = None, list(User.objects.values())

    visitor(city, user.email, "viewer", client=client)

    page = client.get("/admin/", follow=True)
    assert (page.wsgi_request.role, page.wsgi_request.cities) == ("viewer", [city])
    assert not page.wsgi_request.actor.is_operator
    assert is_signed_out(client, in_admin(other_city))
    assert all(is_signed_out(client, page.url) for page in admin_pages(operator_site, city))
    assert "/login/" in client.post(mailed_links(user.email)[0]).url
    for own in ("password/", "two-step/", "two-step/setup/"):
        assert client.get(in_admin(city, own)).status_code == client.post(in_admin(city, own)).status_code == 403
    assert list(User.objects.values()) == before


def test_an_administrator_gets_every_page_but_those_that_would_give_lasting_access(city):
    fill(city, "ourmark")
    client = visitor(city)

    answers = {page: client.get(in_admin(city, page.url), follow=True) for page in admin_pages(city_site, city)}

    closed = {page for page, answer in answers.items() if answer.status_code != 200}
    assert {answers[page].status_code for page in closed} == {403}
    kinds = {page.admin and page.admin.opts.model_name for page in closed}
    assert kinds - {"identityprovider"} == {None, "membership", "invitation"}
    assert {page.name for page in closed} >= {"invite", "role", "remove", "renew", "withdraw"}
    before = contents(city)
    for page in closed:
        sent = {"email": "private@home.example", "role": "administrator"}
        assert client.post(in_admin(city, page.url), sent).status_code == 403, page.url
        link_to_it = f'href="{in_admin(city, page.url)}"'.encode()
        assert not [other.url for other, answer in answers.items() if link_to_it in answer.getvalue()], page.url
    assert contents(city) == before


def test_its_changes_are_marked_in_the_audit_log_and_spare_the_second_step(city):
    update_city(city, actor=ACTOR, requires_two_factor=True)
    client, url = visitor(city), in_admin(city, f"tenants/municipality/{city.pk}/edit/")

    client.post(url, entries_of(client.get(url)) | {"name": "Neustadt", "requires_two_factor": ""})

    with city_context(city):
        assert (current_city().name, current_city().requires_two_factor) == ("Neustadt", True)
        assert AuditEntry.objects.latest("id").actor == f"{CLERK} (portal)"
        assert not Membership.objects.exists()


def test_removing_a_member_ends_their_portal_sessions_and_links_in_that_city(city, other_city):
    user = make_member(city, "viewer", CLERK)
    here, elsewhere, unused = visitor(city, CLERK.upper()), visitor(other_city), link(city)

    with city_context(city):
        team.remove_member(Membership.objects.get(user=user), actor=ACTOR)

    assert is_signed_out(here, in_admin(city))
    assert Client().post(unused).status_code == 404
    assert elsewhere.get(in_admin(other_city)).status_code == 200


def test_a_closed_city_lets_nobody_in(city):
    client, unused = visitor(city), link(city)

    update_city(city, actor=ACTOR, is_active=False)

    assert is_signed_out(client, in_admin(city))
    assert Client().post(unused).status_code == 410
    with pytest.raises(ValidationError, match="not active"):
        link(city)


def test_signing_out_shows_the_way_back(city):
    client = visitor(city)

    page = client.post(in_admin(city, "logout/"))

    assert "portal.example" in page.text
    assert is_signed_out(client, in_admin(city))


def test_signing_in_with_a_password_ends_the_visit(city, other_city):
    client = visitor(city)

    client.post("/admin/login/", {"username": make_member(other_city).email, "password": PASSWORD})

    assert [client.get(in_admin(either)).status_code for either in (city, other_city)] == [403, 200]


@pytest.mark.parametrize(
    "wrong",
    [
        *({"return_url": url} for url in ("javascript:alert(1)", "javascript://a/%0aalert(1)", "//a.example", "/home")),
        *({"return_url": url} for url in ("https://", "https://[", "https://a/\n", "https://a/" + "x" * 2000)),
        {"email": "nobody"},
        {"role": "operator"},
    ],
)
def test_a_wrong_value_is_refused_by_its_name(city, wrong):
    with pytest.raises(ValidationError) as refusal:
        link(city, **wrong)

    assert refusal.value.message_dict.keys() == wrong.keys()
