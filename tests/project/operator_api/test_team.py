from urllib.parse import urlsplit

from django.test import Client

from tests.support.admin import text_of
from tests.support.factories import error_of
from tests.support.people import make_member

MEMBERS, INVITATIONS = "cities/astadt/members", "cities/astadt/invitations"


def test_an_invitations_link_works_until_it_is_withdrawn(backend, city):
    invitation = backend.made(INVITATIONS, {"email": "Amt@Astadt.example", "role": "administrator"})
    link = urlsplit(invitation["url"]).path
    assert backend.listed(INVITATIONS) == [invitation]
    assert "Astadt invites you" in text_of(Client().get(link))

    assert backend.delete(f"{INVITATIONS}/{invitation['id']}").status_code == 204

    assert "Astadt invites you" not in text_of(Client().get(link))
    assert backend.listed(INVITATIONS) == []


def test_a_bad_invitation_names_its_field(backend, city):
    member = make_member(city)

    for body, field in (({"email": "nobody"}, "email"), ({"email": member.email}, "email"), ({"role": "king"}, "role")):
        response = backend.post(INVITATIONS, {"email": "amt@astadt.example", "role": "viewer", **body})
        assert list(response.json()["error"]["details"]) == [field]


def test_members_change_role_and_leave_but_the_last_administrator_stays(backend, city):
    for email in ("first@astadt.example", "second@astadt.example"):
        make_member(city, email=email)
    second, first = (f"{MEMBERS}/{member['id']}" for member in backend.listed(MEMBERS))

    assert backend.patch(second, {"role": "viewer"}).json()["role"] == "viewer"
    assert error_of(backend.patch(first, {"role": "viewer"})) == error_of(backend.delete(first)) == (409, "CONFLICT")
    assert backend.delete(second).status_code == 204
    assert [member["email"] for member in backend.listed(MEMBERS)] == ["first@astadt.example"]
