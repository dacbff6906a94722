import pytest
from django.test import Client

from tenants.context import city_context
from tenants.models import IdentityProvider
from tests.support.admin import entries_of, in_admin
from tests.support.identity_provider import FakeProvider

PAGES = "tenants/identityprovider/"
GROUPS = {"administrator_groups": "IT\r\n Amt 10, Digitales ", "viewer_groups": "Rat"}


class SingleSignOn:
    """A city whose administrator has set up a provider."""

    def __init__(self, city, administrator, provider, **settings):
        self.city, self.administrator, self.provider = city, administrator, provider
        assert administrator.post(in_admin(city, f"{PAGES}add/"), provider.settings(**settings)).status_code == 302

    @property
    def row(self):
        with city_context(self.city):
            return IdentityProvider.objects.get()

    def page(self, name):
        return in_admin(self.city, f"{PAGES}{self.row.pk}/{name}/")

    def start(self, client):
        return client.post(f"/sso/city/{self.city.slug}/")

    def sign_in(self, client=None, **claims):
        """The page on which the person ends up."""
        client = client or Client()
        return client.get(self.provider.authorize(self.start(client), **claims), follow=True)

    def try_it(self, client, **claims):
        return client.get(self.provider.authorize(client.post(self.page("try")), **claims), follow=True)

    def connect(self, client, sub):
        return client.post(self.page("result"), entries_of(self.try_it(client, sub=sub)), follow=True)

    def require(self):
        self.connect(self.administrator, "the-administrator")
        self.administrator.post(self.page("require"))
        assert self.row.is_required


@pytest.fixture
def provider():
    with FakeProvider() as started:
        yield started


@pytest.fixture
def sso(city, administrator, provider):
    return SingleSignOn(city, administrator, provider, **GROUPS)


def role_on(page):
    return page.wsgi_request.role
