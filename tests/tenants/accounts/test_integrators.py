"""How someone becomes an integrator, and how that ends."""

from urllib.parse import urlsplit

import pytest
from django.db import IntegrityError, transaction
from django.test import Client

from apikeys.mail import mail_about
from apikeys.models import ApiKey
from tenants.accounts import invitations
from tenants.admin.display import admin_url
from tenants.context import city_context
from tenants.models import AuditEntry, Invitation, Membership, QueuedMail
from tests.support.admin import entries_of, errors_of, in_admin, text_of
from tests.support.factories import ACTOR, make_application, make_key
from tests.support.integrators import INTEGRATOR, make_integrator
from tests.support.operator_api import make_operator_api
from tests.support.people import PASSWORD, mailed_links, make_member, signed_in
from tests.support.walks import rows_of
from tests.tenants.accounts.test_portal import is_signed_out, visitor

INVITE = "/admin/tenants/membership/invite/"


@pytest.fixture
def application(city):
    return make_application(city, "Billing")


def granted(client, city):
    grant = client.get(in_admin(city)).wsgi_request.grant
    return grant.role, grant.application


def membership_of(user, city):
    with city_context(city):
        return Membership.objects.get(user=user)


def by_portal(application):
    body = {"email": "portal@vendor.example", "role": "integrator", "application": str(application.pk)}
    made, client = make_operator_api().made("cities/astadt/portal_sessions", body), Client()
    assert made["application"] == str(application.pk)
    link = urlsplit(made["url"]).path
    assert "Integrator: Billing" in text_of(client.get(link))
    client.post(link)
    return client


def test_an_invitation_names_the_application_also_when_it_is_sent_again(city, application, administrator, client):
    administrator.post(INVITE, {"email": INTEGRATOR, "role": "integrator", "application": application.pk})
    administrator.post(admin_url(rows_of(Invitation, city)[0], "renew"))
    link = mailed_links(INTEGRATOR)[-1]
    assert "Integrator: Billing" in text_of(client.get(link))

    client.post(link, dict.fromkeys(["new_password1", "new_password2"], PASSWORD))

    assert granted(client, city) == ("integrator", application)
    assert "Integrator: Billing" in text_of(administrator.get("/admin/tenants/membership/"))
    with city_context(city):
        assert AuditEntry.objects.latest("id").after == {"role": "integrator", "application": "Billing"}


def test_a_portal_session_has_its_application(city, application):
    assert granted(by_portal(application), city) == ("integrator", application)


def test_role_and_application_must_fit_on_every_way_in(city, other_city, application, administrator, operator):
    backend, member = make_operator_api(), membership_of(make_member(city, "viewer"), city)
    foreign, operators = make_application(other_city), make_application(city, "Own", is_operator=True)
    forms = [(administrator, INVITE), (administrator, admin_url(member, "role"))]
    forms.append((operator, f"/operator/tenants/municipality/{city.pk}/invite/"))

    for role, chosen in (
        ("integrator", None),
        ("viewer", application),
        ("integrator", foreign),
        ("integrator", operators),
    ):
        body = {"role": role, **({"application": str(chosen.pk)} if chosen else {})}
        named = {"email": INTEGRATOR, **body}
        answers = [backend.post(f"cities/astadt/{path}", named) for path in ("invitations", "portal_sessions")]
        for answer in (*answers, backend.patch(f"cities/astadt/members/{member.pk}", body)):
            assert list(answer.json()["error"]["details"]) == ["application"]
        for client, url in forms:
            assert list(errors_of(client.post(url, named))) == ["application"]


@pytest.mark.parametrize("values", [{"application": None}, {"role": "viewer"}])
def test_the_database_refuses_a_role_and_an_application_that_do_not_fit(city, application, values):
    make_integrator(application)

    with city_context(city), pytest.raises(IntegrityError), transaction.atomic():
        Membership.objects.update(**values)


def test_changing_the_application_ends_their_sessions_and_saving_the_same_does_not(city, application, administrator):
    user, other, backend = make_integrator(application), make_application(city, "Other"), make_operator_api()
    client, member = signed_in(user), membership_of(user, city)
    url, path = admin_url(member, "role"), f"cities/astadt/members/{member.pk}"

    administrator.post(url, entries_of(administrator.get(url)))
    assert granted(client, city) == ("integrator", application)

    changed = backend.patch(path, {"role": "integrator", "application": str(other.pk)}).json()
    assert changed["application"] == str(other.pk)
    assert is_signed_out(client, in_admin(city))
    assert granted(signed_in(user), city) == ("integrator", other)

    assert backend.patch(path, {"role": "viewer"}).json()["application"] is None


def test_ending_all_access_removes_that_applications_integrators(city, application, administrator):
    clients = [signed_in(make_integrator(application)), by_portal(application)]
    other = make_application(city, "Other")
    bystander = signed_in(make_integrator(other, "dev@other.example"))
    with city_context(city):
        invitations.invite("late@vendor.example", "integrator", application=application, actor=ACTOR)
    page = administrator.get(admin_url(application, "end"))
    assert f"{INTEGRATOR}late@vendor.example" in text_of(page)

    administrator.post(admin_url(application, "end"), entries_of(page))

    assert all(is_signed_out(client, in_admin(city)) for client in clients)
    assert rows_of(Invitation, city) == []
    assert granted(bystander, city) == ("integrator", other)


def test_ending_all_access_in_a_portal_session_revokes_the_keys_but_changes_no_membership(city, application):
    make_key(city, "read:charging", application=application)
    member, sent_in, clerk = signed_in(make_integrator(application)), by_portal(application), visitor(city)
    with city_context(city):
        invitation = invitations.invite("late@vendor.example", "integrator", application=application, actor=ACTOR)
    url = in_admin(city, f"apikeys/application/{application.pk}/end/")
    page = clerk.get(url)
    assert "These integrators stay" in text_of(page)

    clerk.post(url, entries_of(page))

    assert [key.status for key in rows_of(ApiKey, city)] == ["revoked"]
    assert is_signed_out(sent_in, in_admin(city))
    assert (granted(member, city), rows_of(Invitation, city)) == (("integrator", application), [invitation])


def test_mail_for_the_staff_does_not_go_to_them(city, application, administrator):
    make_integrator(application)

    with city_context(city):
        for subject in (application, None):
            mail_about(subject, "apikeys/mail/key_rotated.txt", {})
        assert set(QueuedMail.objects.values_list("recipient", flat=True)) == {administrator.user.email}


def test_one_account_is_staff_in_one_city_and_an_integrator_in_another(city, other_city, application):
    make_integrator(application)
    client = signed_in(make_member(other_city, email=INTEGRATOR))

    statuses = [client.get(in_admin(one, "tenants/membership/")).status_code for one in (city, other_city)]
    assert statuses == [403, 200]
