"""What an integrator may read. It is never more than their application's keys could."""

from django.http import HttpRequest

from apikeys import scopes
from apikeys.auth.rules import is_entitled, products_of
from apikeys.keys import scopes_of_keys
from tenants.admin.integrators import is_integrator, own_application
from tenants.models import current_city


def may_read(request: HttpRequest, scope: str, *, livemode: bool) -> bool:
    """Whether this person may see what the scope gives. Staff may; an integrator only while the API would give it."""
    if not is_integrator(request):
        return True
    application, city = own_application(request), current_city()
    held = scopes.effective(scopes_of_keys(application.pk, livemode), has_agreement=application.has_agreement)
    return is_entitled(city, is_operator=False) and scope in scopes.in_plan(held, products_of(city, is_operator=False))
