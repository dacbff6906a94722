import base64
import re
import time

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.test import Client
from django_otp import DEVICE_ID_SESSION_KEY

from tenants.accounts import team, two_factor
from tenants.admin.addresses import parse_address
from tenants.context import all_cities, city_context
from tenants.models import Authenticator, Membership, QueuedMail, User
from tests.support.factories import ACTOR

PASSWORD = "seven gates and one key"
SECRET = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"


def make_member(city, role="administrator", email=None):
    email = email or f"{role}@{city.slug}.example"
    user = team.find_user(email) or team.create_user(email, PASSWORD)
    with city_context(city):
        team.add_member(user, role, actor=ACTOR)
    return user


def make_operator():
    return User.objects.create_superuser("operator", "operator@vendor.example", PASSWORD)


class StaffClient(Client):
    """Opens a plain `/admin/…` address in `city`, to spare each test the product's redirect."""

    city = None

    def request(self, **request):
        address = parse_address(request["PATH_INFO"])
        if self.city and address and not address.slug:
            request["PATH_INFO"] = str(address._replace(slug=self.city.slug))
        return super().request(**request)


def signed_in(user):
    """Past the second step too, if the person has one."""
    client = StaffClient()
    with all_cities():
        memberships = list(Membership.objects.filter(user=user).select_related("municipality"))
    client.city = memberships[0].municipality if len(memberships) == 1 else None
    user.refresh_from_db(fields=["session_generation"])
    client.force_login(user)
    client.user = user
    if authenticator := Authenticator.objects.filter(user=user).first():
        session = client.session
        session[DEVICE_ID_SESSION_KEY] = authenticator.persistent_id
        session.save()
    return client


def app_code(secret=SECRET, steps_ahead=0):
    """What an authenticator app shows, by an implementation that the product does not use."""
    return TOTP(base64.b32decode(secret), 6, SHA1(), 30).generate(time.time() + 30 * steps_ahead).decode()


def enrol(user):
    """Returns the recovery codes. The present code is used up, so go on with `app_code(steps_ahead=1)`."""
    return two_factor.enable(user, SECRET, app_code(), actor=ACTOR)[1]


def mailed_links(recipient):
    """The path of the link in each mail queued for that address, oldest first."""
    with all_cities():
        mails = QueuedMail.objects.filter(recipient=recipient).order_by("id")
        return [re.search(r"https?://[^/]+(/\S+)", mail.body)[1] for mail in mails]
