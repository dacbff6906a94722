"""Writing all of a city's data as a zip of JSON lines, piece by piece, so that memory stays flat."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

import msgspec
from django.db import models
from django.forms.models import model_to_dict
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tenants import unknown_tables
from tenants.audit import CONCEALED, Action, Actor
from tenants.cities import refuse_while_being_deleted
from tenants.context import city_context
from tenants.db.snapshots import read_snapshot
from tenants.encryption import PartlyEncryptedListField
from tenants.models import Invitation, Membership, Municipality, current_city
from tenants.portability import manifest
from tenants.portability.tables import NAMED_BY, Field, Progress, Table, city_tables

EXPORTED = Action("city.exported", _("Export of all data started"))

_BYTES_PER_BATCH = 1 << 20
_MOST_ROWS_PER_BATCH = 500


def export_city(
    city: Municipality, *, with_secrets: bool, actor: Actor, progress: Progress = lambda table, rows: None
) -> Iterator[bytes]:
    """Refuses, or writes the audit entry, at once. The data is read while the result is consumed."""
    with city_context(city):
        refuse_while_being_deleted(city)
        unknown_tables.refuse(city.pk)
        EXPORTED.record(actor, city, after={"with_secrets": with_secrets})
    return filter(None, _pieces(city, with_secrets, progress))


class _Pipe(io.RawIOBase):
    """Takes what zipfile writes, for the caller to pass on."""

    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: Any) -> int:
        self._written += data
        return len(data)

    def take(self) -> bytes:
        taken, self._written = bytes(self._written), bytearray()
        return taken


def _pieces(city: Municipality, with_secrets: bool, progress: Progress) -> Iterator[bytes]:
    """Never yields inside the city's context, which would otherwise hold for the consumer too."""
    pipe = _Pipe()
    with read_snapshot(), zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with city_context(city):
            contents = _manifest(with_secrets)
        for table in city_tables():
            if not table.model.is_exported:
                continue
            fields = table.exported_fields(with_secrets)
            entry = contents.tables[table.label] = _entry(city, table, fields)
            with archive.open(entry.file, "w", force_zip64=True) as file:
                for count, lines in _batches(city, table, fields, with_secrets):
                    file.write(lines)
                    entry.rows += count
                    progress(table.label, entry.rows)
                    yield pipe.take()
        archive.writestr(manifest.NAME, msgspec.json.format(msgspec.json.encode(contents)))
    yield pipe.take()


def _manifest(with_secrets: bool) -> manifest.Manifest:
    city = current_city()
    # An invitation would outlast the group, and let in someone whose account is blocked.
    members = Membership.objects.filter(is_by_group=False, user__is_active=True)
    rows = [
        *members.values_list("user__email", "role", "application"),
        *Invitation.objects.values_list("email", "role", "application"),
    ]
    people = {row[0]: manifest.Member(*row) for row in rows}
    return manifest.Manifest(
        format=manifest.FORMAT,
        city_id=city.id,
        slug=city.slug,
        exported_at=timezone.now(),
        with_secrets=with_secrets,
        plan=model_to_dict(city.plan, exclude=["id"]),
        members=[people[email] for email in sorted(people) if email],
        tables={},
    )


def _entry(city: Municipality, table: Table, fields: list[Field]) -> manifest.TableEntry:
    entry = manifest.TableEntry(f"tables/{table.label}.jsonl", {f.name: f.get_internal_type() for f in fields})
    if table.model._meta.auto_field:
        with city_context(city):
            low, high = table.model._base_manager.aggregate(low=models.Min("pk"), high=models.Max("pk")).values()
        entry.id_range = None if low is None else (low, high)
    return entry


def _batches(city: Municipality, table: Table, fields: list[Field], with_secrets: bool) -> Iterator[tuple[int, bytes]]:
    """Rows differ a thousandfold in size, so each batch takes as many as filled a megabyte in the last one."""
    names, encoder = [field.name for field in fields], msgspec.json.Encoder(enc_hook=str)
    rest = everything = table.model._base_manager.order_by("pk").values_list("pk", *map(_column, fields))
    partly_secret = [field for field in fields if isinstance(field, PartlyEncryptedListField) and not with_secrets]
    size = 4
    while True:
        with city_context(city):
            rows = list(rest[:size])
        if not rows:
            return
        records = [dict(zip(names, row[1:], strict=True)) for row in rows]
        for field in partly_secret:
            for record in records:
                record[field.name] = field.with_texts(record[field.name], lambda _text: CONCEALED)
        lines = encoder.encode_lines(records)
        yield len(rows), lines
        rest = everything.filter(pk__gt=rows[-1][0])
        size = max(1, min(_MOST_ROWS_PER_BATCH, 4 * size, len(rows) * _BYTES_PER_BATCH // len(lines)))


def _column(field: Field) -> Any:
    target: Any = field.related_model
    if target not in NAMED_BY:
        return field.attname
    # A join would drop the row if the person that it names is no longer visible to the city.
    return models.Subquery(target._base_manager.filter(pk=models.OuterRef(field.attname)).values(NAMED_BY[target]))
