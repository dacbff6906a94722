"""What integrators, the operator and city staff change. Most of it acts on the endpoint with the city's history."""

import json
import random
import re
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import urlsplit

import requests

from tests.benchmarks.payloads import session

_CSRF = "x" * 32
_IN_CITY = "cities/city"


def make_changes(city, things):
    """`things` comes from `growth.things_to_change`."""
    integrator = partial(_call, city, "change API", "/api/v1", things["bearer"])
    operator = partial(_call, city, "operator change", "/api/operator/v1", things["operator"])
    _as_integrator(integrator, things)
    _as_operator(operator, things)
    for api, routes, owner in (
        (integrator, "webhook_endpoints", {}),
        (operator, f"{_IN_CITY}/webhook_endpoints", {"application": things["application"]}),
    ):
        _change_endpoints(api, routes, owner, things, publish=partial(integrator, "POST", "events"))
    _as_staff(city, things)
    _sign_in(city, operator)
    _import_a_customer(city)


def _call(city, kind, base, bearer, method, path, case="", **body):
    route = re.sub(r"/(\d+|[^/]*[0-9a-f]{12})(?=/|$)", "", path.removeprefix(f"{_IN_CITY}/"))
    name = f"{kind} {method} {route}{case and ', '}{case}"
    response = city.request(name, method, f"{base}/{path}", headers={"Authorization": bearer}, json=body or None)
    return response.content and response.json()


def _event():
    return {"type": "session.started", "data": session(500)}


def _fresh():
    return random.randbytes(8).hex()


def _as_integrator(api, things):
    api("POST", "events/batch", events=[_event() for _ in range(500)])
    api("POST", f"events/{api('POST', 'events', **_event())['id']}/resend")
    api("POST", f"bookings/{api('POST', 'bookings', **things['ride'])['id']}/cancel")
    successor = api("POST", f"api_keys/{things['spare_keys'].pop()}/rotate")
    api("POST", f"api_keys/{successor['id']}/revoke")


def _change_endpoints(api, routes, owner, things, publish):
    endpoint = f"{routes}/{things['endpoint']}"
    api("PATCH", endpoint, description=str(time.time()))
    api("POST", f"{endpoint}/deliveries/{api('POST', f'{endpoint}/test')['id']}/retry")
    for action in ("check", "rotate_secret", "expire_previous_secret"):
        api("POST", f"{endpoint}/{action}")
    api("POST", f"{endpoint}/recover", since=things["since"])

    new = f"{routes}/{api('POST', routes, url='https://127.0.0.1/new', ordered=True, **owner)['id']}"
    api("PATCH", new, "disabling", status="disabled")
    publish(**_event())
    blocker = api("PATCH", new, "blocked", description="Blocked")["blocking_delivery_id"]
    api("POST", f"{new}/deliveries/{blocker}/skip")
    api("DELETE", new)
    api("DELETE", f"{routes}/{api('POST', routes, 'largest input', **things['largest_endpoint'], **owner)['id']}")


def _as_operator(api, things):
    api("PUT", "plans/Standard", rate_limit=random.randrange(10**5, 10**6))
    api("PUT", _IN_CITY, name=_fresh())
    api("PUT", f"cities/{_fresh()}", "a new one", name="New")
    application = api("POST", f"{_IN_CITY}/applications", name=_fresh())["id"]
    api("PATCH", f"{_IN_CITY}/applications/{application}", agreement_reference=_fresh())

    keys, grant = f"{_IN_CITY}/api_keys", {"application": things["application"], "scopes": ["read:charging"]}
    successor = api("POST", f"{keys}/{api('POST', keys, **grant)['id']}/rotate")
    api("POST", f"{keys}/{successor['id']}/revoke")
    api("POST", keys, "largest input", **grant, allowed_networks=[f"2001:db8:{n:x}::/48" for n in range(100)])

    invitation = api("POST", f"{_IN_CITY}/invitations", email=f"{_fresh()}@city.example", role="viewer")
    api("DELETE", f"{_IN_CITY}/invitations/{invitation['id']}")
    member = f"{_IN_CITY}/members/{things['spare_members'].pop()}"
    api("PATCH", member, role="administrator")
    api("DELETE", member)

    for case, count in (("", 1), ("largest input", 500)):
        api("POST", "events", case, events=[{**_event(), "city": "city"} for _ in range(count)])
        subjects = [things["subjects"].pop() for _ in range(count)]
        assert api("POST", f"{_IN_CITY}/erasures", case, subjects=subjects)["events"] == count


def _as_staff(city, things):
    def admin(name, path, status=302, **form):
        headers = {"Cookie": f"{things['cookie']}; csrftoken={_CSRF}", "X-CSRFToken": _CSRF}
        response = city.request(f"change admin {name}", "POST", path, headers=headers, data=form)
        assert response.status_code == status, name
        return response

    def key_in(response):
        return re.search(r"_live_(\w{16})_", response.text)[1]

    keys, grant = "/admin/city/city/apikeys/apikey/", {"livemode": True, "scopes": "read:charging"}
    issued = admin("issue key", f"{keys}add/", 200, application=things["application"], **grant)
    successor = admin("rotate key", f"{keys}{key_in(issued)}/rotate/", 200)
    admin("revoke key", f"{keys}{key_in(successor)}/revoke/")
    day = str(datetime.now(UTC).date() - timedelta(days=3))
    for log in ("signinentry", "auditentry"):
        admin(f"export a day of {log}", f"/admin/city/city/tenants/{log}/export/", 200, first=day, last=day)
    for page in ("disable", "enable", "test"):
        admin(f"{page} endpoint", f"{things['endpoint_page']}{page}/")


def _sign_in(city, operator):
    """Each time as somebody new, in a new browser."""

    def browser():
        jar = requests.Session()
        jar.trust_env, jar.headers["X-CSRFToken"] = False, _CSRF
        jar.cookies.set("csrftoken", _CSRF, domain="127.0.0.1")
        return lambda name, *request: city.request(f"sign-in {name}", *request, session=jar)

    link = operator("POST", f"{_IN_CITY}/portal_sessions", email=f"{_fresh()}@city.example", role="administrator")
    visit, path = browser(), urlsplit(link["url"]).path
    visit("portal, the link", "GET", path)
    visit("portal, the button", "POST", path)
    assert visit("portal, the first page", "GET", "/admin/city/city/").status_code == 200

    visit, claims = browser(), {"sub": _fresh(), "email": f"{_fresh()}@city.example", "groups": ["IT"]}
    leaving = visit("single sign-on, leaving", "POST", "/sso/city/city/")
    visit("single sign-on, coming back", "GET", city.provider.authorize(leaving, **claims))
    assert visit("single sign-on, the first page", "GET", "/admin/city/city/").status_code == 200


def _import_a_customer(city):
    owner = {"city": "city", "application": _fresh()}
    lines = [
        {"object": "application", "city": "city", "name": owner["application"]},
        {"object": "api_key", **owner, "scopes": ["read:charging"], "key": _fresh()},
        {"object": "webhook_endpoint", **owner, "url": "https://127.0.0.1/imported", "events": ["device.error"]},
    ]
    (file := city.product.folder / "customer.jsonl").write_text("\n".join(map(json.dumps, lines)))
    city.command("importdata", str(file))
