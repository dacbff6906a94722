import pytest
import time_machine

from apikeys.keys import revoke_key, update_key
from apikeys.reminders import send_reminders
from tenants.context import all_cities, city_context
from tenants.models import QueuedMail
from tests.support.factories import ACTOR, in_days, make_application, make_key
from tests.support.people import make_member, make_operator

BOTH = ["administrator@astadt.example", "it@vendor.example"]


@pytest.fixture(autouse=True)
def _staff(city, other_city):
    for place, role in ((city, "administrator"), (city, "viewer"), (other_city, "administrator")):
        make_member(place, role)


def mails_on(day):
    with time_machine.travel(in_days(day)):
        send_reminders()
    with all_cities():
        mails = list(QueuedMail.objects.order_by("recipient"))
        QueuedMail.objects.all().delete()
    return mails


def test_city_and_contact_hear_once_of_each_end_of_a_key(city):
    application = make_application(city, contact_email="it@vendor.example")
    key = make_key(city, application=application, expires_at=in_days(20)).key

    assert mails_on(0) == []
    mails = mails_on(7)
    assert [mail.recipient for mail in mails] == BOTH
    assert all(text in mails[0].body for text in (str(key), "gilt bis", "is valid until"))
    assert mails_on(8) == []

    with city_context(city):
        update_key(key, [], expires_at=in_days(100), actor=ACTOR)
    assert mails_on(9) == []
    assert len(mails_on(90)) == 2


def test_city_and_contact_hear_once_of_the_end_of_an_agreement(city):
    make_application(city, contact_email=BOTH[1], agreement_reference="AVV <7>", agreement_ends_at=in_days(40))

    assert mails_on(0) == []
    assert [mail.recipient for mail in mails_on(11) if "AVV <7>" in mail.body] == BOTH
    assert mails_on(12) == []


def test_a_revoked_or_expired_key_brings_no_mail(city):
    make_key(city, expires_at=in_days(1))
    with city_context(city):
        revoke_key(make_key(city, expires_at=in_days(5)).key, actor=ACTOR)

    assert mails_on(2) == []


def test_operators_hear_of_their_own_application_in_place_of_the_city(city):
    operator = make_operator()
    make_key(city, application=make_application(city, is_operator=True), expires_at=in_days(5))

    assert [mail.recipient for mail in mails_on(0)] == [operator.email]
