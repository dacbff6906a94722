"""Deleting a city. It is the only way in which a key or an audit entry ever goes."""

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import connection, transaction
from django.utils import timezone

from tenants import changes, unknown_tables
from tenants.accounts import team
from tenants.audit import Actor
from tenants.cities import DELETED
from tenants.context import all_cities, city_context
from tenants.db.batches import read_in_batches
from tenants.db.locks import yield_write_lock
from tenants.errors import Conflict
from tenants.models import DeletedCity, Membership, Municipality, SignInEntry, User
from tenants.portability.tables import Progress, Table, city_tables


def delete_city(city: Municipality, *, actor: Actor, progress: Progress = lambda table, rows: None) -> DeletedCity:
    """In short transactions, so that no other city waits. After an interruption, a repeat does the rest."""
    with city_context(city):
        record = _begin(city, actor)
        _on_sqlite("PRAGMA secure_delete = ON")  # or the rows would stay readable in the file's free pages
        _delete_rows(progress)
        _end_sessions(city)
        with transaction.atomic():
            # This lock keeps new rows out. Those that a running process has written meanwhile go now.
            list(Municipality.objects.select_for_update())
            _delete_rows(progress)
            Municipality.objects.all().delete()
            record.finished_at = timezone.now()
            record.save()
            DELETED.record_without_city(actor, record, named=False)  # only the record may say which city it was
    _on_sqlite("PRAGMA wal_checkpoint(TRUNCATE)")
    return record


def _on_sqlite(pragma: str) -> None:
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        with connection.cursor() as cursor:
            cursor.execute(pragma)


@transaction.atomic
def _begin(city: Municipality, actor: Actor) -> DeletedCity:
    """While the record is unfinished, the database's triggers let this city's keys and audit entries go."""
    city = changes.lock_city()
    if city.is_active:
        raise Conflict(f"{city.slug} is active. Run `stadttor updatecity {city.slug} --no-active` first.")
    unknown_tables.refuse(city.pk)
    details = {"slug": city.slug, "name": city.name, "deleted_by": actor.name}
    return DeletedCity.objects.get_or_create(city_id=city.pk, finished_at=None, defaults=details)[0]


def _delete_rows(progress: Progress) -> None:
    tables = city_tables()
    for table in tables:
        for field in table.forward_references:
            table.model._base_manager.exclude(**{field.name: None}).update(**{field.name: None})
    for table in reversed(tables):
        if table.model is Membership:
            for membership in Membership.objects.select_related("user"):
                _delete_member(membership)
        elif table.model is not Municipality:
            _empty(table, progress)


@transaction.atomic
def _delete_member(membership: Membership) -> None:
    """An attempt to sign in to an inactive city is recorded without a city. That goes with the account."""
    user = membership.user
    team.delete_membership(membership)
    with all_cities():
        if not (user.is_external or User.objects.filter(pk=user.pk).exists()):
            SignInEntry.objects.filter(municipality=None, person=str(user)).delete()


def _end_sessions(city: Municipality) -> None:
    """Those that name the city, or an account that has gone. Only their decoded contents tell."""
    for sessions in read_in_batches(Session.objects.all()):
        batch = {session.pk: session.get_decoded() for session in sessions}
        accounts = {key: int(held[SESSION_KEY]) for key, held in batch.items() if SESSION_KEY in held}
        with all_cities():
            existing = set(User.objects.filter(pk__in=accounts.values()).values_list("pk", flat=True))
        ended = [key for key, held in batch.items() if str(city.pk) in str(held)]
        ended += [key for key, account in accounts.items() if account not in existing]
        Session.objects.filter(pk__in=ended).delete()


def _empty(table: Table, progress: Progress) -> None:
    """Plain SQL: whatever referred to these rows is gone, and the ORM would still search for it."""
    key, quote = table.model._meta.pk, connection.ops.quote_name
    delete = f"DELETE FROM {quote(table.model._meta.db_table)} WHERE {quote(str(key.column))} IN"
    done = 0
    for rows in read_in_batches(table.model._base_manager.values_list("pk", named=True)):
        with yield_write_lock(), connection.cursor() as cursor:
            values = [key.get_db_prep_value(row.pk, connection) for row in rows]
            cursor.execute(f"{delete} ({', '.join(['%s'] * len(rows))})", values)
        done += len(rows)
        progress(table.label, done)
