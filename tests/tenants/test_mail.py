import pytest
from django.db import transaction

from tenants.context import all_cities
from tenants.mail import queue_mail, send_queued_mail
from tenants.models import QueuedMail
from tests.support.threads import in_parallel

LETTER = '{% load i18n %}{% translate "City" %} {{ name }}\n\nText'


@pytest.fixture(autouse=True)
def _letter(db, settings):
    loaders = [("django.template.loaders.locmem.Loader", {"letter.txt": LETTER})]
    settings.TEMPLATES = [{"BACKEND": settings.TEMPLATES[0]["BACKEND"], "OPTIONS": {"loaders": loaders}}]
    settings.STADTTOR_SENDS_MAIL = True


def queue(*recipients, name="Astadt"):
    queue_mail(recipients, "letter.txt", {"name": name})


def queued():
    with all_cities():
        return list(QueuedMail.objects.all())


def test_each_recipient_gets_one_mail_in_both_languages(mailoutbox):
    queue("a@city.example", "A@city.example", "", "b@city.example")

    send_queued_mail()

    assert sorted(mail.to for mail in mailoutbox) == [["a@city.example"], ["b@city.example"]]
    german, english = mailoutbox[0].subject.split(" / ")
    assert german != english == "City Astadt"
    assert queued() == []


def test_a_name_cannot_add_a_header(mailoutbox):
    queue("a@city.example", name="Astadt\r\nBcc: b@city.example")

    send_queued_mail()

    assert mailoutbox[0].message()["Bcc"] is None


def test_a_rollback_queues_nothing():
    with transaction.atomic():
        queue("a@city.example")
        transaction.set_rollback(True)

    assert queued() == []


def test_without_a_server_mail_stays_queued(settings, mailoutbox):
    settings.STADTTOR_SENDS_MAIL = False
    queue("a@city.example")

    send_queued_mail()

    assert (len(queued()), mailoutbox) == (1, [])


def test_parallel_workers_send_each_mail_once(transactional_db, mailoutbox):
    queue(*(f"{number}@city.example" for number in range(20)))

    in_parallel(lambda _number: send_queued_mail(), 4)

    assert len(mailoutbox) == len({mail.to[0] for mail in mailoutbox}) == 20
