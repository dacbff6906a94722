"""Creating a city from its export, whole or not at all."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError, connection, transaction
from django.utils.translation import gettext_lazy as _

from tenants.accounts import invitations, team
from tenants.audit import Action, Actor
from tenants.cities import claim_slug, ensure_plan, update_city
from tenants.context import city_context
from tenants.db.limits import cause_of
from tenants.db.locks import global_lock
from tenants.encryption import digests
from tenants.errors import Conflict, in_one_line
from tenants.models import AuditEntry, Invitation, Municipality, Plan, User, current_city
from tenants.portability.archive import Archive, open_archive
from tenants.portability.counters import make_room
from tenants.portability.manifest import Manifest, Member, TableEntry
from tenants.portability.tables import Field, Progress, Table, city_tables

IMPORTED = Action("city.imported", _("City imported from an export"))

_BYTES_PER_STATEMENT = 1 << 20
_VALUES_PER_STATEMENT = 5000


def import_city(
    path: Path, *, activate: bool = False, actor: Actor, progress: Progress = lambda table, rows: None
) -> tuple[Municipality, dict[str, Invitation | None]]:
    """Also gives the team's addresses with their invitations. A city that stays inactive can invite nobody."""
    with open_archive(path) as archive, global_lock():
        contents = archive.manifest
        tables = _tables_for(contents)
        try:
            with transaction.atomic(), city_context(contents.city_id):
                _refuse_existing(contents)
                _Import(archive, tables, _plan_of(contents, actor), progress).run()
                digests.recompute()
                city = current_city()
                IMPORTED.record(actor, city, after={"exported_at": contents.exported_at})
                if activate:
                    update_city(city, actor=actor, is_active=True)
                return city, {one.email: _invite(one, actor) if city.is_active else None for one in contents.members}
        except IntegrityError as error:  # references are checked at the commit
            raise ValidationError(f"The export refers to a row that it lacks: {cause_of(error)}") from None


def _invite(member: Member, actor: Actor) -> Invitation:
    application = Invitation.possible_applications().filter(pk=member.application).first()
    return invitations.invite(member.email, member.role, application=application, actor=actor)


def _tables_for(contents: Manifest) -> list[Table]:
    if not contents.with_secrets:
        raise ValidationError("This export has no keys or secrets. Make it with `stadttor exportcity --with-secrets`.")
    known = {table.label: table for table in city_tables() if table.model.is_exported}
    for label, entry in contents.tables.items():
        if entry.rows and label not in known:
            raise ValidationError(
                f"This installation has no table {label}. Add its product to STADTTOR_PRODUCTS, or upgrade first."
            )
        if entry.rows and (unknown := entry.columns.keys() - {field.name for field in known[label].stored_fields}):
            raise ValidationError(f"This installation's table {label} has no column {min(unknown)}. Upgrade first.")
    return [table for label, table in known.items() if label in contents.tables]


def _refuse_existing(contents: Manifest) -> None:
    """Call in the context of the export's city."""
    claim_slug(contents.slug, contents.city_id)
    if Municipality.objects.exists():
        raise Conflict(f"A city with the id {contents.city_id} already exists here.")


class _Import:
    def __init__(self, archive: Archive, tables: list[Table], plan: Plan, progress: Progress) -> None:
        self._archive, self._tables, self._progress = archive, tables, progress
        self._entries = archive.manifest.tables
        self._plan = plan
        self._shifts = {
            table.label: make_room(table.model, *id_range)
            for table in tables
            if table.model._meta.auto_field and (id_range := self._entries[table.label].id_range)
        }

    def run(self) -> None:
        for table in self._tables:
            self._insert(table, self._entries[table.label])
        for table in self._tables:
            if table.forward_references:
                self._link(table, self._entries[table.label])

    def _insert(self, table: Table, entry: TableEntry) -> None:
        """Plain SQL, since the ORM would stamp `auto_now` fields anew. A column not in the export gets its default."""
        stored, quote = table.stored_fields, connection.ops.quote_name
        given = [field for field in stored if field.name in entry.columns and field not in table.forward_references]
        fields = [field for field in stored if field in given or field.has_default() or not field.has_db_default()]
        insert = f"INSERT INTO {quote(table.model._meta.db_table)} ({', '.join(quote(str(f.column)) for f in fields)})"
        one_row, done = f"({', '.join(['%s'] * len(fields))})", 0
        for batch in self._batches(table, entry, given):
            values = [
                field.get_db_prep_save(row[field.attname] if field.attname in row else field.get_default(), connection)
                for row in batch
                for field in fields
            ]
            try:
                with connection.cursor() as cursor:
                    cursor.execute(f"{insert} VALUES {', '.join([one_row] * len(batch))}", values)
            except (IntegrityError, DataError) as error:
                taken = "unique" in str(error).lower()
                cause = "an id or key in it already exists here" if taken else "a row is not valid"
                raise Conflict(f"{entry.file}: {cause} ({cause_of(error)}).") from None
            done += len(batch)
            self._progress(table.label, done)

    def _link(self, table: Table, entry: TableEntry) -> None:
        key = table.model._meta.pk
        references = [field for field in table.forward_references if field.name in entry.columns]
        for batch in self._batches(table, entry, [key, *references]):
            for row in batch:
                rows = table.model._base_manager.filter(pk=row.pop(key.attname))
                if any(value is not None for value in row.values()):
                    rows.update(**row)

    def _batches(self, table: Table, entry: TableEntry, fields: list[Field]) -> Iterator[list[dict[str, Any]]]:
        readers = [(field.attname, field.name, self._reader(table, field)) for field in fields]
        batch, size = [], 0
        for place, length, row in self._archive.rows(entry):
            try:
                if table.model is AuditEntry and (shift := self._shifts.get(row["object_type"])):
                    row["object_id"] = str(int(row["object_id"]) + shift)
                batch.append({key: None if row[name] is None else read(row[name]) for key, name, read in readers})
            except KeyError as error:
                raise ValidationError(f"{place}: {error} is missing.") from None
            except (ValidationError, TypeError, ValueError) as error:
                cause = in_one_line(error) if isinstance(error, ValidationError) else error
                raise ValidationError(f"{place}: {cause}") from None
            size += length
            if size > _BYTES_PER_STATEMENT or len(batch) * len(table.stored_fields) > _VALUES_PER_STATEMENT:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _reader(self, table: Table, field: Field) -> Callable[[Any], Any]:
        target: Any = field.related_model or (table.model if field.primary_key else None)
        if target is Plan:
            return lambda _name: self._plan.pk
        if target is User:
            return lambda email: _person(email, field)
        if shift := target and self._shifts.get(target._meta.concrete_model._meta.label_lower):
            return lambda value: field.to_python(value) + shift
        return field.to_python


def _plan_of(contents: Manifest, actor: Actor) -> Plan:
    """One of that name that exists here stays as it is."""
    known = {field.name for field in Plan._meta.concrete_fields}
    plan = Plan(**{name: value for name, value in contents.plan.items() if name in known})
    try:
        plan.clean_fields()
    except ValidationError as error:
        raise ValidationError(f"The export's plan is not valid: {in_one_line(error)}") from None
    return ensure_plan(plan, actor=actor)[0]


def _person(email: str, field: Field) -> int | None:
    user = team.find_user(email)
    if user is None and not field.null:
        raise ValidationError(f"{field.name} needs the account of {email}, which does not exist here.")
    return user.pk if user else None
