"""What integrators and city staff change. Most of it acts on the endpoint that has the city's whole history."""

import re
import time

from tests.benchmarks.payloads import session

_CSRF = "x" * 32


def make_changes(city, things):
    """`things` comes from `growth.things_to_change`."""
    endpoint = f"webhook_endpoints/{things['endpoint']}"

    def api(method, path, **body):
        name = f"change API {method} " + re.sub(r"/[^/]*[0-9a-f]{16}", "", path)
        response = city.request(name, method, f"/api/v1/{path}", headers={"Authorization": things["bearer"]}, json=body)
        return response.content and response.json()

    def admin(name, path, status=302, **form):
        headers = {"Cookie": f"{things['cookie']}; csrftoken={_CSRF}", "X-CSRFToken": _CSRF}
        response = city.request(f"change admin {name}", "POST", path, headers=headers, data=form)
        assert response.status_code == status, name
        return response

    def event():
        return {"type": "session.started", "data": session(500)}

    api("DELETE", f"webhook_endpoints/{api('POST', 'webhook_endpoints', url='https://127.0.0.1/new')['id']}")
    api("PATCH", endpoint, description=str(time.time()))
    api("POST", "events/batch", events=[event() for _ in range(500)])
    api("POST", f"events/{api('POST', 'events', **event())['id']}/resend")
    api("POST", f"{endpoint}/deliveries/{api('POST', f'{endpoint}/test')['id']}/retry")
    for action in ("check", "rotate_secret", "expire_previous_secret"):
        api("POST", f"{endpoint}/{action}")
    api("POST", f"{endpoint}/recover", since=things["since"])
    api("POST", f"bookings/{api('POST', 'bookings', **things['ride'])['id']}/cancel")

    keys = "/admin/city/city/apikeys/apikey/"
    issued = admin(
        "issue key", f"{keys}add/", 200, application=things["application"], livemode=True, scopes="read:charging"
    )
    admin("revoke key", "{}{}/revoke/".format(keys, re.search(r"_live_(\w{16})_", issued.text)[1]))
    for page in ("disable", "enable", "test"):
        admin(f"{page} endpoint", f"{things['endpoint_page']}{page}/")
