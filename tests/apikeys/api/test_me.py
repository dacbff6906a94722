import os

import psycopg
import pytest
import requests
from django.db import connection

from tests.support.factories import make_api, make_key


def test_me_describes_the_key(city):
    api = make_api(city)

    me = api.get("me").json()

    assert me["municipality"] == {"id": str(city.id), "slug": "astadt", "name": "Astadt"}
    assert me["application"] == {"name": "Vendor", "agreement_ends_at": None}
    assert me["key"] == {"id": api.key.id, "scopes": [], "effective_scopes": [], "expires_at": None}
    assert (me["livemode"], me["entitled"]) == (True, True)


def test_me_counts_as_a_use(city):
    api, onlooker = make_api(city), make_api(city)

    def last_use():
        return onlooker.get(f"api_keys/{api.key.id}").json()["last_used_at"]

    assert last_use() is None
    api.get("me")
    assert last_use() is not None


@pytest.mark.postgresql
def test_a_connection_that_the_database_ended_costs_no_request(processes, city):
    url, headers = f"{processes.listen('web').url}/api/v1/me", {"Authorization": f"Bearer {make_key(city).token}"}

    def statuses():
        return {requests.get(url, headers=headers, timeout=30).status_code for _ in range(12)}

    assert statuses() == {200}
    with psycopg.connect(os.environ["DATABASE_URL"]) as server:
        ended = server.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s AND pid <> %s",
            [connection.settings_dict["NAME"], connection.connection.info.backend_pid],
        ).fetchall()
    assert ended
    assert statuses() == {200}
