import pytest
from django.test import Client

from tenants.accounts import invitations, sign_in, team
from tenants.admin.sites import operator_site
from tenants.cities import update_city
from tenants.context import all_cities, city_context
from tenants.errors import Conflict
from tenants.models import AuditEntry, Membership, SignInEntry, User
from tests.project.sso.conftest import GROUPS, SingleSignOn, role_on
from tests.support.admin import entries_of, errors_of, in_admin, text_of
from tests.support.factories import ACTOR
from tests.support.people import PASSWORD, mailed_links, make_member, make_operator, signed_in
from tests.support.walks import admin_pages, contents
from tests.tenants.accounts.test_portal import is_signed_out

CLERK = "clerk@astadt.example"


def team_of(city):
    with city_context(city):
        return sorted(Membership.objects.values_list("user__email", "role"))


def accept(sso, email, role="viewer", /, **claims):
    with city_context(sso.city):
        invitations.invite(email, role, actor=ACTOR)
    return follow_invitation(sso, email, **claims)


def follow_invitation(sso, email, /, **claims):
    client = Client()
    token = client.get(mailed_links(email)[-1]).context["token"]
    return client.get(sso.provider.authorize(client.post(f"/sso/invitation/{token}/"), **claims), follow=True)


def test_an_account_at_the_provider_alone_admits_nobody_not_even_with_a_members_or_an_invited_address(sso, city):
    with city_context(city):
        invitations.invite(CLERK, "viewer", actor=ACTOR)
    before = team_of(city)

    for email in (sso.administrator.user.email, CLERK):
        page = sso.sign_in(email=email, email_verified=True, groups=["it", "Bauhof"])
        assert page.status_code == 403
        assert is_signed_out(page.client, in_admin(city))

    assert team_of(city) == before
    with city_context(city):
        last = SignInEntry.objects.values_list("event", "person", "method", "reason").latest("id")
    assert last == ("failed", CLERK, "provider", "not_admitted")


def test_groups_are_checked_at_each_sign_in_and_a_change_ends_the_earlier_sessions(sso, city):
    first = sso.sign_in(email=CLERK, groups=["Rat", "Amt 10, Digitales"])
    assert role_on(first) == "administrator"

    second = sso.sign_in(email=CLERK, groups="Rat")
    assert role_on(second) == "viewer"
    assert is_signed_out(first.client, in_admin(city))

    assert sso.sign_in(email=CLERK, groups=[]).status_code == 403
    assert is_signed_out(second.client, in_admin(city))
    assert CLERK not in dict(team_of(city))
    assert not User.objects.filter(is_external=True).exists()


def test_a_role_that_a_group_gives_cannot_be_changed_here(sso, city):
    sso.sign_in(groups=["Rat"])

    with city_context(city), pytest.raises(Conflict, match="follows their groups"):
        team.change_role(Membership.objects.get(is_by_group=True), "administrator", actor=ACTOR)


def test_changing_the_groups_ends_the_sessions_that_a_group_opened(sso, city):
    by_group, invited = sso.sign_in(groups=["Rat"]), accept(sso, CLERK, sub="invited")

    sso.administrator.post(sso.page("edit"), sso.provider.settings(client_secret=""))

    assert is_signed_out(by_group.client, in_admin(city))
    assert invited.client.get(in_admin(city)).status_code == 200


def test_taking_a_group_from_a_role_removes_those_who_have_that_role_by_a_group(sso, city):
    sso.sign_in(sub="hers", email=CLERK, groups=["IT"])
    sso.sign_in(sub="his", email="rat@astadt.example", groups=["Rat"])

    groups = {"administrator_groups": "Amt 10, Digitales", "viewer_groups": "Rat\nPresse"}
    sso.administrator.post(sso.page("edit"), sso.provider.settings(**groups))

    assert dict(team_of(city)).keys() == {sso.administrator.user.email, "rat@astadt.example"}
    assert role_on(sso.sign_in(sub="hers", groups=["Amt 10, Digitales"])) == "administrator"


def test_the_last_group_of_administrators_stays_while_no_other_administrator_can_sign_in(sso, city):
    client = sso.sign_in(groups=["IT"]).client
    sso.try_it(client)
    client.post(sso.page("require"))

    page = client.post(sso.page("edit"), sso.provider.settings(**GROUPS | {"administrator_groups": ""}))

    assert "No administrator could sign in" in errors_of(page)["administrator_groups"][0]
    assert role_on(sso.sign_in(groups=["IT"])) == "administrator"


def test_an_administrator_by_group_outlasts_the_group_only_on_someone_elses_invitation(sso, city):
    client = sso.sign_in(sub="hers", email=CLERK, groups=["IT"]).client
    client.post(in_admin(city, "tenants/membership/invite/"), {"email": "me@home.example", "role": "administrator"})

    assert "Another administrator has to" in text_of(follow_invitation(sso, "me@home.example", sub="hers"))
    assert sso.sign_in(sub="hers", groups=[]).status_code == 403
    assert mailed_links("me@home.example") == []

    sso.sign_in(sub="hers", email=CLERK, groups=["IT"])
    accept(sso, CLERK, "administrator", sub="hers")
    assert role_on(sso.sign_in(sub="hers", groups=[])) == "administrator"


def test_an_invitation_admits_the_subject_that_accepted_it_whatever_its_address(sso, city):
    assert role_on(accept(sso, CLERK, sub="hers", email="other@astadt.example")) == "viewer"

    again = sso.sign_in(sub="hers", email="married@astadt.example", groups=["IT"])

    assert (role_on(again), str(again.wsgi_request.user)) == ("viewer", CLERK)
    assert sso.sign_in(sub="his", email=CLERK).status_code == 403
    assert team.find_user(CLERK) is None


def test_an_invitation_withdrawn_on_the_way_admits_nobody(sso, city, client):
    with city_context(city):
        invitation = invitations.invite(CLERK, "viewer", actor=ACTOR)
    leaving = client.post(mailed_links(CLERK)[0].replace("/account/", "/sso/"))
    with city_context(city):
        team.withdraw_invitation(invitation, actor=ACTOR)

    assert "no longer valid" in client.get(sso.provider.authorize(leaving)).text


def test_an_invited_person_may_choose_a_password_unless_the_provider_is_required(sso, city):
    chosen = dict.fromkeys(["new_password1", "new_password2"], PASSWORD)
    with city_context(city):
        for email in (CLERK, "late@astadt.example"):
            invitations.invite(email, "viewer", actor=ACTOR)

    assert role_on(Client().post(f"{mailed_links(CLERK)[0]}?password", chosen, follow=True)) == "viewer"
    sso.require()
    Client().post(f"{mailed_links('late@astadt.example')[0]}?password", chosen)

    assert team.find_user("late@astadt.example") is None


@pytest.mark.parametrize("whose", ["B's administrator", "an operator"])
@pytest.mark.parametrize("admitted_by", ["nothing", "a group", "an invitation"])
def test_asserting_someone_elses_address_gains_nothing(sso, city, other_city, whose, admitted_by):
    victim = make_operator() if whose == "an operator" else make_member(other_city)
    their_browser = signed_in(victim)
    account, theirs = User.objects.filter(pk=victim.pk).values().get(), contents(other_city)
    claims = {
        "sub": str(victim.pk),
        "email": victim.email,
        "email_verified": True,
        "preferred_username": victim.username,
    }

    if admitted_by == "an invitation":
        page = accept(sso, victim.email, "administrator", **claims)
    else:
        page = sso.sign_in(**claims, groups=["IT"] if admitted_by == "a group" else [])

    client = page.client
    assert page.wsgi_request.cities == ([] if admitted_by == "nothing" else [city])
    assert is_signed_out(client, in_admin(other_city))
    assert all(is_signed_out(client, page.url) for page in admin_pages(operator_site, city))
    for own in ("password/", "two-step/setup/"):
        assert client.post(in_admin(city, own)).status_code == (302 if admitted_by == "nothing" else 403)
    assert (User.objects.filter(pk=victim.pk).values().get(), contents(other_city)) == (account, theirs)
    assert their_browser.get("/admin/", follow=True).wsgi_request.user == victim
    assert team.find_user(victim.email) == sign_in.account_for(victim.email) == victim
    if admitted_by != "nothing":
        client.post(in_admin(city, "tenants/membership/invite/"), {"email": CLERK, "role": "viewer"})
        with city_context(city):
            assert AuditEntry.objects.latest("id").actor == f"{victim.email} (SSO)"


def test_someone_known_only_to_the_provider_cannot_get_a_password_by_mail(sso, client):
    sso.sign_in(email=CLERK, groups=["IT"])

    client.post("/account/password/", {"email": CLERK})

    assert mailed_links(CLERK) == []


def test_a_connected_account_reaches_only_this_city_through_the_provider(sso, city, other_city):
    user = make_member(other_city, email=sso.administrator.user.email)
    update_city(city, actor=ACTOR, requires_two_factor=False)
    sso.connect(sso.administrator, "hers")
    update_city(city, actor=ACTOR, requires_two_factor=True)

    page = sso.sign_in(sub="hers")

    assert (role_on(page), page.wsgi_request.path) == ("administrator", in_admin(city))
    assert is_signed_out(page.client, in_admin(other_city))
    assert page.client.get(in_admin(city, "password/")).status_code == 403
    assert team_of(city) == [(user.email, "administrator")]


def test_two_cities_with_one_provider_share_no_member(sso, other_city):
    theirs = SingleSignOn(other_city, signed_in(make_member(other_city)), sso.provider)
    sso.connect(sso.administrator, "hers")

    assert theirs.sign_in(sub="hers", groups=["IT"]).status_code == 403


def test_connecting_replaces_ones_own_entry_by_group_but_takes_nobody_elses(sso, city, viewer):
    sso.sign_in(sub="hers", email=viewer.user.email, groups=["IT"])

    sso.connect(viewer, "hers")

    assert "already connected with another member" in text_of(sso.connect(sso.administrator, "hers"))
    assert role_on(sso.sign_in(sub="hers", groups=["IT"])) == "viewer"
    assert len(team_of(city)) == 2


def test_only_the_account_that_was_just_tried_can_be_connected(sso):
    sso.administrator.post(sso.page("result"))
    first_tab = entries_of(sso.try_it(sso.administrator, sub="shown-here"))
    sso.try_it(sso.administrator, sub="in-another-tab")

    assert sso.administrator.post(sso.page("result"), first_tab).status_code == 409
    with all_cities():
        assert not Membership.objects.exclude(subject="").exists()


def test_a_removal_or_a_new_role_ends_a_session_through_the_provider(sso, city):
    client = accept(sso, CLERK).client
    with city_context(city):
        member = Membership.objects.get(user__email=CLERK)
        team.change_role(member, "administrator", actor=ACTOR)
    assert is_signed_out(client, in_admin(city))
    sso.sign_in(client)
    client.post(in_admin(city, "tenants/membership/invite/"), {"email": "me@home.example", "role": "administrator"})

    sso.administrator.post(in_admin(city, f"tenants/membership/{member.pk}/remove/"))

    assert is_signed_out(client, in_admin(city))
    assert sso.sign_in().status_code == 403
    assert mailed_links("me@home.example") == []


def test_someone_who_steps_down_keeps_the_session_in_which_they_did(sso, city):
    client = accept(sso, CLERK, "administrator").client
    with city_context(city):
        own = Membership.objects.get(user__email=CLERK)

    page = client.post(in_admin(city, f"tenants/membership/{own.pk}/role/"), {"role": "viewer"}, follow=True)

    assert (page.status_code, role_on(page)) == (200, "viewer")


def test_where_it_is_required_a_member_who_never_connected_is_invited_again(sso, city, viewer):
    sso.require()

    page = accept(sso, viewer.user.email, sub="late")

    assert (role_on(page), len(team_of(city))) == ("viewer", 2)
