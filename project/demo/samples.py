"""The sample cities. What a user adds to them stays; passwords, the key and the receiver's secret are new each time."""

from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.utils.crypto import get_random_string

from apikeys import scopes
from apikeys.applications import create_application
from apikeys.keys import issue_key, revoke_key
from apikeys.models import ApiKey, Application
from project.demo.receiver import Receiver
from project.transit.timetable.sample import install_sample
from tenants import products
from tenants.accounts.team import add_member
from tenants.audit import Actor, Channel
from tenants.cities import create_city, ensure_plan
from tenants.context import all_cities, city_context
from tenants.models import Membership, Municipality, Plan, User
from webhooks.endpoints.editing import create_endpoint, rotate_secret, update_endpoint
from webhooks.events import catalog
from webhooks.models import Endpoint

CITIES = {"musterstadt": "Musterstadt", "beispielhausen": "Beispielhausen"}
_APPLICATION = "Stadt-App"
_ENDPOINT = "Demo-Empfänger"
_ACTOR = Actor(Channel.COMMAND, "demo")


class Login(NamedTuple):
    name: str
    password: str


class Sample(NamedTuple):
    name: str
    login: Login
    key: str


@transaction.atomic
def prepare_city(slug: str, receiver: Receiver) -> Sample:
    with all_cities():
        city = Municipality.objects.filter(slug=slug).first()
    plan, _created = ensure_plan(Plan(name="Standard"), actor=_ACTOR)
    city = city or create_city(Municipality(slug=slug, name=CITIES[slug], plan=plan), actor=_ACTOR)
    user, login = _with_new_password(f"admin@{slug}.example", email=f"admin@{slug}.example")
    with city_context(city):
        add_member(user, Membership.Role.ADMINISTRATOR, actor=_ACTOR)
        if not products.is_switched_off(install_sample.__module__):
            install_sample(actor=_ACTOR)
        application = Application.objects.filter(name=_APPLICATION).first()
        application = application or create_application(_APPLICATION, actor=_ACTOR)
        receiver.secrets[slug] = _point_endpoint(application, receiver.url_for(slug))
        return Sample(city.name, login, _renew_key(application))


def prepare_operator() -> Login:
    return _with_new_password("operator", is_superuser=True, is_staff=True)[1]


def _with_new_password(name: str, **defaults: object) -> tuple[User, Login]:
    login = Login(name, get_random_string(20))
    user, _created = User.objects.get_or_create(username=name, defaults=defaults)
    user.set_password(login.password)
    user.save()
    return user, login


def _renew_key(application: Application) -> str:
    for key in application.keys.filter(ApiKey.valid(), created_by=_ACTOR.name):
        revoke_key(key, actor=_ACTOR)
    granted = [scope.name for scope in scopes.registry.values() if not scope.personal]
    return issue_key(application, granted, actor=_ACTOR).token


def _point_endpoint(application: Application, url: str) -> str:
    if endpoint := Endpoint.existing().filter(application=application, description=_ENDPOINT).first():
        update_endpoint(endpoint, url=url, actor=_ACTOR)
        return rotate_secret(endpoint, overlap=timedelta(), actor=_ACTOR).secret
    scopes = catalog.scopes_for(["*"])
    return create_endpoint(application=application, url=url, description=_ENDPOINT, scopes=scopes, actor=_ACTOR).secret
