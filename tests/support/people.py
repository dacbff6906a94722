from django.test import Client

from tenants.context import all_cities, city_context
from tenants.models import Membership, User

PASSWORD = "seven gates and one key"


def make_member(city, role="administrator", email=None):
    email = email or f"{role}@{city.slug}.example"
    with all_cities():
        user = User.objects.filter(email=email).first() or User.objects.create_user(email, email, PASSWORD)
    with city_context(city):
        Membership.objects.get_or_create(user=user, defaults={"role": role})
    return user


def make_operator():
    return User.objects.create_superuser("operator", "operator@vendor.example", PASSWORD)


def signed_in(user):
    client = Client()
    client.force_login(user)
    client.user = user
    return client
