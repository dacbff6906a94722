import re
import shutil

import pytest

from tests.support.guides import blocks, follow, page
from tests.support.webhooks import send_due


@pytest.mark.skipif(not (shutil.which("jq") and shutil.which("curl")), reason="needs jq and curl")
def test_its_commands_lead_from_a_new_city_to_a_delivery(processes, receiver):
    [script] = blocks("operator-api.md", "From a new city to its first event", "sh")
    setting = {"STADTTOR_URL": processes.listen().url, "RECEIVER_URL": receiver.url}
    setting["STADTTOR_DATA_DIR"] = processes.environment["STADTTOR_DATA_DIR"]

    printed = follow(processes, "".join(f"export {name}={value}\n" for name, value in setting.items()) + script)
    send_due()

    assert '"action":"endpoint.created"' in printed
    assert [request.json["data"]["id"] for request in receiver.requests] == ["ses_1"]


def test_it_names_every_route(client):
    paths = client.get("/api/operator/v1/openapi.json").json()["paths"]
    routes = {re.sub(r"^/(cities/\{slug\}/)?", "", path) for path in paths if "webhook_endpoints" not in path}

    assert [route for route in routes if not re.search(rf"[` /]{re.escape(route)}`", page("operator-api.md"))] == []
