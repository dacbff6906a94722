"""Steps inside the product that give a city many applications, keys, endpoints and people."""

import trustme

from apikeys.models import Application
from tenants.accounts import team
from tenants.accounts.invitations import invite
from tenants.cities import find_city
from tenants.context import all_cities, city_context
from tenants.models import User
from tests.support.credentials import auth_at, pem_of, root_of
from tests.support.factories import ACTOR, make_city, make_key
from tests.support.webhooks import make_endpoint
from webhooks.api.endpoint_serializers import NewEndpointSerializer


def add(count):
    """That many more of each, and of other cities. The endpoints are one integrator's, and have every option."""
    city, form = find_city("city"), NewEndpointSerializer(data=largest_endpoint(roots=1))
    form.is_valid(raise_exception=True)
    with city_context(city):
        owner = {"application": Application.objects.get(name="Application marker"), "scopes": ["read:charging"]}
    for number in range(count):
        make_city(f"other-{number}")
        make_key(city, "read:charging", application=f"Vendor {number}")
        make_key(city, "read:charging", application=owner["application"])
        make_endpoint(city, **form.validated_data, **owner)
        add_member(city, f"member-{number}@city.example")
        with city_context(city):
            invite(f"invited-{number}@city.example", "viewer", actor=ACTOR)


def add_member(city, email):
    """Without a password, whose hash is slow on purpose."""
    with all_cities():
        user = User.objects.create_user(email, email)
    with city_context(city):
        return team.add_member(user, "viewer", actor=ACTOR)


def largest_endpoint(roots=30):
    """As the API takes it, with each option near its limit."""
    authorities = [trustme.CA() for _ in range(roots)]
    template = {f"value_{n}": f"{{{{type}}}} has {{{{data.field_{n}}}}}" for n in range(300)}
    return {
        "url": "https://127.0.0.1/largest",
        "events": ["device.error"],
        "ordered": True,
        "headers": {f"X-Header-{n}": "v" * 200 for n in range(20)},
        "filter": {f"data.field_{n}": [f"value {m}" for m in range(25)] for n in range(20)},
        "template": template,
        "auth": auth_at("https://127.0.0.1/token"),
        "client_certificate": pem_of(authorities[0].issue_cert("sender.example", key_type=trustme.KeyType.RSA)),
        "ca_certificate": "".join(map(root_of, authorities)),
    }
