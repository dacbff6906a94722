"""The steps of `options` that run inside an installation."""

from tenants.cities import find_city
from tenants.context import city_context
from tests.benchmarks import product
from tests.support.factories import ACTOR
from webhooks.endpoints.editing import update_endpoint
from webhooks.models import Endpoint


def add_backlog(url, options, events):
    product.add_city("city", [url])
    with city_context(find_city("city")):
        update_endpoint(Endpoint.objects.get(), actor=ACTOR, **options)
    product.add_events("city", events, 500)
