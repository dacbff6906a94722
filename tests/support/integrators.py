from tenants.accounts import team
from tenants.context import city_context
from tests.support.factories import ACTOR
from tests.support.people import PASSWORD

INTEGRATOR = "dev@vendor.example"


def make_integrator(application, email=INTEGRATOR):
    user = team.find_user(email) or team.create_user(email, PASSWORD)
    with city_context(application.municipality_id):
        team.add_member(user, "integrator", application=application, actor=ACTOR)
    return user
