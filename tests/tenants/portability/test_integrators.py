from tenants.accounts import invitations, portal, team
from tenants.context import city_context
from tenants.models import Invitation
from tenants.portability.importing import import_city
from tests.support.factories import ACTOR, make_application
from tests.support.integrators import INTEGRATOR, make_integrator
from tests.tenants.portability.conftest import remove


def test_integrators_go_with_their_city_and_are_invited_again_to_their_application(city, export):
    billing, parking = make_application(city, "Billing"), make_application(city, "Parking")
    make_integrator(billing)
    with city_context(city):
        invitations.invite("late@vendor.example", "integrator", application=parking, actor=ACTOR)
        portal.make_link("portal@vendor.example", "integrator", application=parking, actor=ACTOR)
    path = export(city)

    remove(city)
    assert team.find_user(INTEGRATOR) is None
    import_city(path, actor=ACTOR)

    with city_context(city):
        assert list(Invitation.objects.values_list("email", "role", "application")) == [
            (INTEGRATOR, "integrator", billing.pk),
            ("late@vendor.example", "integrator", parking.pk),
        ]
