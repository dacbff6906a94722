from django.test import Client

from tenants.accounts import invitations
from tenants.context import city_context
from tests.support.factories import ACTOR, make_application
from tests.support.integrators import INTEGRATOR
from tests.support.people import mailed_links


def test_an_invitation_makes_an_integrator_whom_no_group_promotes_and_a_second_one_moves_them(sso, city):
    for name in ("Billing", "Parking"):
        application, client = make_application(city, name), Client()
        with city_context(city):
            invitations.invite(INTEGRATOR, "integrator", application=application, actor=ACTOR)
        leaving = client.post(mailed_links(INTEGRATOR)[-1].replace("/account/", "/sso/"))
        client.get(sso.provider.authorize(leaving, sub="dev"))

        page = sso.sign_in(sub="dev", groups=["IT"])

        assert (page.wsgi_request.role, page.wsgi_request.grant.application) == ("integrator", application)
        assert page.client.get(sso.page("try")).status_code == 403
