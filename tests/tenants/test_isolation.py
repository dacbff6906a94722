"""One city never meets another's rows: through the ORM on both databases, and through any SQL on PostgreSQL."""

import pytest
from django.db import DatabaseError, IntegrityError, connection, transaction

from apikeys.keys import revoke_key
from apikeys.models import ApiKey, Application
from tenants.context import IsolationError, all_cities, city_context
from tenants.isolation.policies import tenant_models
from tenants.models import AuditEntry, Municipality, User
from tests.support.factories import ACTOR, make_application, make_key
from tests.support.installations import as_new_role
from tests.support.people import make_member
from tests.support.rows import fill
from tests.support.threads import in_parallel
from tests.support.webhooks import make_endpoint, publish_in
from webhooks.models import Delivery, Endpoint

# Tables that hold no city's data. Every other table must be guarded.
SHARED_TABLES = {
    *("auth_group", "auth_group_permissions", "auth_permission", "django_admin_log", "django_content_type"),
    *("django_migrations", "django_q_ormq", "django_q_schedule", "django_q_task", "django_session"),
    *("tenants_installation", "tenants_plan", "tenants_deletedcity", "tenants_submission", "webhooks_heartbeat"),
    *("tenants_subtotal", "tenants_auditfeed", "apikeys_operatorkey", "apikeys_operatorrequest"),
    "tenants_pasttotals",
    # Signing in, which precedes any city
    *("axes_accessattempt", "axes_accessattemptexpiration", "axes_accessfailurelog", "axes_accesslog"),
    *("tenants_authenticator", "tenants_user_groups", "tenants_user_user_permissions"),
}
GUARDED_TABLES = {model._meta.db_table for model in (*tenant_models(), User)}


def sql(statement, *params):
    with connection.cursor() as cursor:
        cursor.execute(statement, params or None)
        return cursor.fetchall() if cursor.description else cursor.rowcount


def assert_refused(change, error=IntegrityError):
    def commit():
        change()
        connection.check_constraints()

    with pytest.raises(error), transaction.atomic():
        commit()


def test_every_table_is_guarded_or_listed_as_shared(db):
    assert set(connection.introspection.table_names()) - SHARED_TABLES == GUARDED_TABLES


@pytest.mark.postgresql
def test_row_level_security_is_forced_on_every_guarded_table(db):
    forced = sql("SELECT relname FROM pg_class WHERE relrowsecurity AND relforcerowsecurity")

    assert {name for (name,) in forced} == GUARDED_TABLES


@pytest.mark.parametrize("model", tenant_models())
def test_outside_a_context_every_query_raises(db, model):
    for query in (model.objects.count, model._base_manager.first, model.objects.all().delete):
        assert_refused(query, IsolationError)


def test_outside_a_context_nothing_is_saved(city):
    application = make_application(city)

    for change in (application.save, application.delete, lambda: Application.objects.bulk_create([application])):
        assert_refused(change, IsolationError)


def test_the_context_ends_with_its_block_and_does_not_reach_other_threads(city):
    with pytest.raises(ZeroDivisionError), city_context(city):
        _ = 1 / 0
    assert_refused(Application.objects.count, IsolationError)
    with city_context(city), pytest.raises(IsolationError):
        in_parallel(lambda _number: Application.objects.count(), 1)


def test_a_missing_city_opens_nothing(db):
    with pytest.raises(AttributeError):
        city_context(None)
    with pytest.raises(ValueError, match="UUID"):
        city_context("*")


def test_the_orm_sees_only_the_present_city(city, other_city):
    fill(city, "alpha")
    fill(other_city, "bravo")
    made_elsewhere = Application.objects.all()

    with city_context(city):
        assert {application.municipality_id for application in made_elsewhere} == {city.id}
        for model in tenant_models():
            assert set(model.objects.values_list(model.city_column, flat=True)) <= {city.id}


def test_another_citys_row_cannot_be_loaded_saved_or_deleted(city, other_city):
    foreign = make_key(other_city).key

    with city_context(city):
        assert_refused(foreign.save, IsolationError)
        assert_refused(foreign.application.delete, IsolationError)
        assert_refused(foreign.refresh_from_db, ApiKey.DoesNotExist)
        assert_refused(lambda: revoke_key(foreign, actor=ACTOR), ApiKey.DoesNotExist)
        assert Application.objects.filter(pk=foreign.application_id).update(name="taken") == 0


def test_a_reference_to_another_citys_row_is_refused(city, other_city, receiver):
    application, event = make_application(other_city), publish_in(other_city)
    endpoint = make_endpoint(city, receiver.url)

    for context in (city_context(city), all_cities()):
        with context:
            assert_refused(lambda: ApiKey.objects.create(municipality=city, application=application))
            assert_refused(lambda: Endpoint.objects.filter(pk=endpoint.pk).update(application=application))
            assert_refused(lambda: Delivery.objects.create(municipality=city, endpoint=endpoint, event=event))


def test_a_row_cannot_move_to_another_city(city, other_city):
    make_application(city)

    with all_cities():
        assert_refused(lambda: Application.objects.update(municipality=other_city))


def test_the_audit_log_is_append_only(in_city):
    [entry] = AuditEntry.objects.all()

    assert_refused(entry.save)
    assert_refused(entry.delete)
    assert_refused(lambda: sql("UPDATE tenants_auditentry SET actor = 'someone else'"))
    assert_refused(lambda: sql("DELETE FROM tenants_auditentry"))
    if connection.vendor == "postgresql":
        connection.check_constraints()
        assert_refused(lambda: sql("TRUNCATE tenants_auditentry"))
    else:
        assert_refused(lambda: sql("REPLACE INTO tenants_auditentry SELECT * FROM tenants_auditentry"))
    assert AuditEntry.objects.get().actor == "tests"


@pytest.mark.postgresql
def test_raw_sql_sees_only_the_present_city_and_outside_one_nothing(city, other_city):
    fill(city, "alpha")
    fill(other_city, "bravo")

    for model in tenant_models():
        cities = f"SELECT DISTINCT {model.city_column} FROM {model._meta.db_table}"
        with city_context(city):
            assert set(sql(cities)) <= {(city.id,)}
        assert sql(cities) == []


@pytest.mark.postgresql
def test_an_unscoped_join_or_write_reaches_no_other_city(city, other_city):
    colleague = make_member(city)
    make_member(other_city)
    make_application(other_city)

    with city_context(city):
        assert list(User.objects.all()) == [colleague]
        assert list(User.objects.values_list("memberships__municipality__slug", flat=True)) == ["astadt"]
        assert [found.slug for found in Municipality.objects.raw("SELECT * FROM tenants_municipality")] == ["astadt"]
        assert sql("UPDATE apikeys_application SET name = 'taken'") == sql("DELETE FROM apikeys_application") == 0
        insert = "INSERT INTO webhooks_feed (municipality_id, last_position, expired_through) VALUES (%s, 0, 0)"
        assert_refused(lambda: sql(insert, other_city.id), DatabaseError)


SEEN_IN_ONE_CITY = """
from django.db import connection
from tenants.runtime import installation
from tenants.context import city_context
from tests.support.factories import make_application, make_city

installation.prepare()
cities = [make_city(slug) for slug in ("astadt", "bedorf")]
for city in cities:
    make_application(city)
join = "SELECT slug FROM apikeys_application, tenants_municipality"
with city_context(cities[0]):
    print(connection.cursor().execute(join).fetchall())
print(connection.cursor().execute(join).fetchall())
"""


@pytest.mark.postgresql
@pytest.mark.parametrize("attributes", ["SUPERUSER", "NOSUPERUSER", "BYPASSRLS"])
def test_the_policies_hold_whichever_role_connects(tmp_path, attributes):
    with as_new_role(tmp_path, attributes) as installation:
        result = installation.run("shell", "--no-imports", "-c", SEEN_IN_ONE_CITY)

    assert result.stdout.splitlines() == ["[('astadt',)]", "[]"], result.stderr


@pytest.mark.postgresql
def test_a_role_that_bypasses_the_policies_and_cannot_step_down_is_refused(tmp_path):
    with as_new_role(tmp_path, "BYPASSRLS", owns_database=False) as installation:
        result = installation.run("listcities")

    [line] = result.stderr.splitlines()
    assert result.returncode
    assert "bypasses row-level security" in line
