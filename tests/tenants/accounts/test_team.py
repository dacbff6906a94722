import pytest

from tenants.accounts import invitations, team
from tenants.audit import Actor
from tenants.cities import update_city
from tenants.context import city_context
from tenants.errors import Conflict
from tenants.models import Membership
from tests.support.admin import in_admin
from tests.support.factories import ACTOR, make_api, make_city
from tests.support.people import PASSWORD, enrol, mailed_links, make_member, signed_in
from tests.support.threads import in_parallel

TEAM = "/admin/tenants/membership/"


def member_url(city, user, page):
    with city_context(city):
        return f"{TEAM}{Membership.objects.get(user=user).pk}/{page}/"


def test_removal_ends_access_at_once_and_keys_keep_working(city, administrator, client):
    colleague = signed_in(make_member(city, email="colleague@astadt.example"))
    colleague.post(f"{TEAM}invite/", {"email": "private@home.example", "role": "administrator"})
    [link], api = mailed_links("private@home.example"), make_api(city)

    administrator.post(member_url(city, colleague.user, "remove"))

    assert colleague.get("/admin/").url.startswith("/admin/login/")
    assert team.find_user(colleague.user.email) is None
    assert client.get(link).status_code == 404
    assert api.get("me").status_code == 200


def test_someone_with_another_city_keeps_that_one(city, other_city, administrator):
    colleague = signed_in(make_member(city, email="colleague@kreis.example"))
    make_member(other_city, email=colleague.user.email)

    administrator.post(member_url(city, colleague.user, "remove"))

    assert colleague.get(in_admin(other_city)).url.startswith("/admin/login/")
    again = signed_in(team.find_user(colleague.user.email))
    assert [again.get(in_admin(either)).status_code for either in (city, other_city)] == [403, 200]


def test_a_changed_role_ends_that_persons_sessions_and_an_unchanged_one_does_not(city, administrator, viewer):
    administrator.post(member_url(city, viewer.user, "role"), {"role": "viewer"})
    assert viewer.get("/admin/").status_code == 200

    administrator.post(member_url(city, viewer.user, "role"), {"role": "administrator"})

    assert viewer.get("/admin/").url.startswith("/admin/login/")
    assert administrator.get("/admin/").status_code == 200


def test_resetting_the_second_step_ends_open_sessions_and_one_that_waits_for_its_code(city, operator, client):
    user = make_member(city)
    enrol(user)
    on_the_lost_phone = signed_in(user)
    client.post("/admin/login/", {"username": user.email, "password": PASSWORD})

    operator.post(member_url(city, user, "reset").replace("/admin/", "/operator/"))

    for browser in (on_the_lost_phone, client):
        assert browser.get(in_admin(city)).url.startswith("/admin/login/")


def test_the_last_administrator_can_neither_leave_nor_step_down(city, administrator, viewer):
    for page in ("remove", "role"):
        response = administrator.post(member_url(city, administrator.user, page), {"role": "viewer"})
        assert "last administrator" in response.text

    administrator.post(member_url(city, viewer.user, "role"), {"role": "administrator"})
    stepped_down = administrator.post(member_url(city, administrator.user, "role"), {"role": "viewer"}, follow=True)

    assert (stepped_down.status_code, administrator.get(TEAM).status_code) == (200, 403)
    promoted = signed_in(team.find_user(viewer.user.email))
    assert promoted.post(member_url(city, administrator.user, "remove"), follow=True).status_code == 200


def test_two_administrators_cannot_remove_each_other(transactional_db):
    city = make_city("astadt")
    for name in ("one", "two"):
        make_member(city, email=f"{name}@astadt.example")
    with city_context(city):
        memberships = list(Membership.objects.all())

    def remove(number):
        try:
            with city_context(city):
                team.remove_member(memberships[number], actor=ACTOR)
        except Conflict:
            return "refused"
        return "removed"

    assert sorted(in_parallel(remove, 2)) == ["refused", "removed"]


def test_the_staff_of_a_closed_city_are_shut_out(city, administrator):
    update_city(city, actor=ACTOR, is_active=False)

    assert administrator.get("/admin/").status_code == 403


def test_saving_a_role_as_it_is_withdraws_no_invitation(city, administrator):
    viewer = make_member(city, "viewer")
    with city_context(city):
        invitations.invite("new@astadt.example", "viewer", actor=Actor("admin", viewer.email))

    administrator.post(member_url(city, viewer, "role"), {"role": "viewer"})

    assert len(mailed_links("new@astadt.example")) == 1


def test_withdrawing_an_invitation_that_was_just_accepted_does_not_pass_for_done(in_city):
    invitation = invitations.invite("new@astadt.example", "viewer", actor=ACTOR)
    invitations.accept_as_new_user(invitation, PASSWORD)

    with pytest.raises(Conflict, match="just accepted"):
        team.withdraw_invitation(invitation, actor=ACTOR)
