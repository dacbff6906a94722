from urllib.parse import urlsplit

import pytest
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import IntegrityError, connection, transaction
from django.test import Client

from tenants.accounts import portal
from tenants.accounts.team import find_user
from tenants.cities import update_city
from tenants.context import all_cities, city_context
from tenants.models import AuditEntry, DeletedCity
from tenants.portability.deletion import delete_city
from tenants.portability.importing import import_city
from tests.support.admin import text_of
from tests.support.factories import ACTOR
from tests.support.people import make_member, signed_in
from tests.support.walks import contents
from tests.tenants.portability.conftest import remove


def tables_that_mention(city, marker):
    found = set()
    with all_cities(), connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            text = str(cursor.fetchall()).lower().replace("-", "")
            found |= {table for word in (city.pk.hex, city.slug, marker) if word in text}
    return found


def audit_log_can_be_deleted(city):
    try:
        with city_context(city), transaction.atomic():
            return AuditEntry.objects.all().delete()[0] > 0
    except IntegrityError:
        return False


def test_nothing_stays_but_the_record_and_the_other_city_is_untouched(filled, city, other_city, operator):
    shared = make_member(other_city, email="amt@kreis.example")
    make_member(city, email=shared.email)
    Client().post("/admin/login/", {"username": "colleague@ourmark.example", "password": "wrong"})
    before = contents(other_city)

    remove(city)

    assert tables_that_mention(city, "ourmark") == {DeletedCity._meta.db_table}
    assert (contents(other_city), find_user(shared.email)) == (before, shared)
    assert "Stadt ourmark" in text_of(operator.get("/operator/tenants/deletedcity/"))


def test_no_session_stays_and_no_attempt_to_sign_in_to_the_closed_city(city, other_city):
    staff, kept = make_member(city, email="amt@ourmark.example"), make_member(other_city)
    signed_in(staff)
    browser = signed_in(kept)
    with city_context(city):
        link = portal.make_link("visitor@ourmark.example", "viewer", actor=ACTOR)
    Client().post(urlsplit(link.url).path)
    update_city(city, actor=ACTOR, is_active=False)
    Client().post("/admin/login/", {"username": staff.email, "password": "wrong"})
    assert Session.objects.count() == 3

    delete_city(city, actor=ACTOR)

    assert tables_that_mention(city, "ourmark") == {DeletedCity._meta.db_table}
    assert Session.objects.get().pk == browser.session.session_key


def test_an_active_city_is_refused(city):
    with pytest.raises(ValidationError, match="--no-active"):
        delete_city(city, actor=ACTOR)

    assert not DeletedCity.objects.exists()


def test_after_an_interruption_the_city_stays_closed_and_a_repeat_finishes(filled, city, other_city):
    def interrupt(table, _rows):
        if table == "apikeys.apikey":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        delete_city(update_city(city, actor=ACTOR, is_active=False), actor=ACTOR, progress=interrupt)

    with pytest.raises(ValidationError, match="partly deleted"):
        update_city(city, actor=ACTOR, is_active=True)
    assert not audit_log_can_be_deleted(other_city)
    assert delete_city(city, actor=ACTOR) == DeletedCity.objects.exclude(finished_at=None).get()
    assert tables_that_mention(city, "ourmark") == {DeletedCity._meta.db_table}


def test_a_city_that_comes_back_has_its_audit_log_protected_again(city, export):
    path = export(city)
    remove(city)

    import_city(path, actor=ACTOR)

    assert not audit_log_can_be_deleted(city)
