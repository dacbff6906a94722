"""The nginx recipe of docs/checking-keys.md, in real nginx before a real Stadttor."""

import os
import re
import signal

import pytest
import requests

from apikeys.keys import revoke_key
from apikeys.operator.keys import issue_operator_key
from tenants.cities import update_city
from tenants.context import city_context
from tests.support import guides
from tests.support.factories import ACTOR, error_of, make_key
from tests.support.processes import free_port
from tests.support.proxy import NGINX, run_nginx
from tests.support.receiver import answer

pytestmark = pytest.mark.skipif(not NGINX, reason="needs nginx")

GUARD = "include /etc/nginx/snippets/stadttor-guard.conf; proxy_pass http://127.0.0.1:9000;"
MORE_LOCATIONS = f"""
    client_max_body_size 4m;
    location /misspelt {{ set $stadttor_scope read:chraging; {GUARD} }}
    location /forgotten {{ {GUARD} }}
    location /both {{ set $stadttor_scope "read:charging&scope=read:vehicles"; {GUARD} }}
"""


class Product:
    """The operator's API is a receiver that notes what reaches it."""

    def __init__(self, processes, receiver):
        self.web, port, folder = processes.listen("web", "--workers", "1"), free_port(), processes.folder
        self.url = f"http://127.0.0.1:{port}"
        site, guard = guides.blocks("checking-keys.md", "nginx", "nginx")
        for shown, real in {
            "    location /sessions": f"{MORE_LOCATIONS} location /sessions",
            "listen 8080": f"listen 127.0.0.1:{port}",
            "127.0.0.1:8000": self.web.url.removeprefix("http://"),
            "127.0.0.1:9000": f"127.0.0.1:{receiver.port}",
            "/etc/nginx/snippets": str(folder),
            "YOUR_OPERATOR_KEY": issue_operator_key("nginx", ["publish"], actor=ACTOR)[1],
        }.items():
            assert shown in site
            site = site.replace(shown, real)
        (folder / "stadttor-guard.conf").write_text(guard)
        run_nginx(processes, site, port)

    def call(self, token, path="/sessions", body=b"{}", source="127.0.0.1", **headers):
        with requests.Session() as session:
            session.trust_env = False
            session.get_adapter(self.url).init_poolmanager(1, 1, source_address=(source, 0))
            headers = {name.replace("_", "-"): value for name, value in headers.items()}
            return session.post(self.url + path, body, headers={"Authorization": f"Bearer {token}", **headers})


@pytest.fixture
def product(processes, receiver):
    return Product(processes, receiver)


def test_a_request_passes_with_stadttors_word_in_place_of_the_clients(product, receiver, city):
    key, token = make_key(city, "read:charging")
    named = set(re.findall(r"Stadttor(?:-[A-Z][a-z]+)+", guides.page("checking-keys.md")))
    body = b"x" * 2_000_000

    assert product.call(token, "/sessions?scope=x&mode=any", body, **dict.fromkeys(named, "mine")).status_code == 200

    [request] = receiver.requests
    assert (request.path, request.body) == ("/sessions?scope=x&mode=any", body)
    assert sorted(pair for pair in request.headers.items() if pair[0].lower().startswith("stadttor")) == [
        ("Stadttor-Application-Id", str(key.application_id)),
        ("Stadttor-City", city.slug),
        ("Stadttor-City-Id", str(city.pk)),
        ("Stadttor-Key-Id", key.id),
        ("Stadttor-Mode", "live"),
        ("Stadttor-Scopes", "read:charging"),
    ]
    receiver.behaviour = answer(403, b"The product's own")
    assert product.call(token).text == "The product's own"

    limited = make_key(city, "read:charging", allowed_networks=["127.0.0.2"]).token
    assert product.call(limited, source="127.0.0.2").text == "The product's own"
    assert product.call(limited, Stadttor_Client_Address="127.0.0.2", X_Forwarded_For="127.0.0.2").status_code == 401


def test_refusals_keep_their_status_and_body_and_nobody_passes_without_stadttor(
    product, processes, receiver, city, other_city
):
    good, revoked = make_key(city, "read:charging").token, make_key(city, "read:charging")
    with city_context(city):
        revoke_key(revoked.key, actor=ACTOR)
    update_city(other_city, api_override=False, actor=ACTOR)

    unknown = product.call(revoked.token, "/sessions/a.html")
    assert error_of(unknown) == (401, "UNAUTHENTICATED")
    assert (unknown.headers["WWW-Authenticate"], unknown.headers["Content-Type"]) == ("Bearer", "application/json")
    assert "Retry-After" not in unknown.headers
    assert error_of(product.call(make_key(city, "read:charging", livemode=False).token)) == (403, "WRONG_MODE")
    assert error_of(product.call(make_key(other_city, "read:charging").token)) == (403, "NOT_ENTITLED")
    assert error_of(product.call(make_key(city).token)) == (403, "INSUFFICIENT_SCOPE")
    assert product.call(good, "/both").json()["error"]["details"] == {"scopes": ["read:vehicles"]}
    assert error_of(product.call(good, "/misspelt")) == (500, "INTERNAL_ERROR")
    assert error_of(product.call(good, "/forgotten")) == (500, "INTERNAL_ERROR")
    assert product.call(good, "/_stadttor").status_code == 404

    update_city(city, rate_limit_override=1, actor=ACTOR)
    product.call(good, "/both")
    limited = product.call(good)
    assert error_of(limited) == (429, "RATE_LIMITED")
    assert 0 < int(limited.headers["Retry-After"]) <= 60

    os.killpg(product.web.pid, signal.SIGSTOP)
    hanging = product.call(good)
    processes.kill(product.web)
    for response in (hanging, product.call(good)):
        assert (*error_of(response), response.headers["Retry-After"]) == (503, "UNAVAILABLE", "5")
    assert not receiver.requests
