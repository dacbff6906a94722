"""What reading the delivery log costs."""

import pytest

from tenants.context import city_context
from tests.support.webhooks import make_endpoint, publish_in
from webhooks.deliveries.log import matching


@pytest.mark.parametrize("status", ["", "pending"])
def test_a_page_of_many_endpoints_takes_one_statement(city, django_assert_num_queries, status):
    endpoints = [make_endpoint(city, f"https://127.0.0.1/{n}").id for n in range(12)]
    publish_in(city)

    with city_context(city), django_assert_num_queries(1):
        assert len(matching(10, endpoints, status=status)[0]) == 10
