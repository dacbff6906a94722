"""Which access existed when, replayed from the audit log, which also remembers what has been changed or deleted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from apikeys import applications, keys
from apikeys.models import MODES, Application
from tenants.audit import Action
from tenants.models import AuditEntry


class Period(NamedTuple):
    """A stretch of time in which one access stayed the same: a row of the export. `end` may lie in the future."""

    kind: str
    application: str
    name: str
    mode: str
    scopes: str
    details: str
    start: datetime
    end: datetime | None
    started_by: str
    ended_by: str
    reason: str


class Span(NamedTuple):
    """An object's audited values between two entries."""

    values: dict[str, Any]
    opened: AuditEntry
    closed: AuditEntry | None = None

    def period(self, kind: str, application: str, name: str, *, details: str = "", ends: str | None = None) -> Period:
        """`ends` is the access's own end date. It counts unless an entry came first."""
        end, ended_by, reason = datetime.fromisoformat(ends) if ends else None, "", ""
        if self.closed and (end is None or self.closed.created_at < end):
            end, ended_by = self.closed.created_at, _who(self.closed)
            reason = self.closed.after.get("revocation_reason", "")
        mode = str(dict(MODES)[self.values["livemode"]]) if "livemode" in self.values else ""
        scopes = ", ".join(self.values.get("scopes", ()))
        start, started_by = self.opened.created_at, _who(self.opened)
        return Period(kind, application, name, mode, scopes, details, start, end, started_by, ended_by, reason)


def spans(actions: Iterable[Action], fields: Sequence[str]) -> Iterator[Span]:
    """Each change to one of `fields` closes a span and opens the next. A deletion only closes."""
    current: dict[str, Span] = {}
    for entry in AuditEntry.objects.filter(action__in=[action.name for action in actions]).order_by("created_at", "id"):
        is_deletion = not entry.after
        if is_deletion or entry.after.keys() & fields:
            if earlier := current.pop(entry.object_id, None):
                yield earlier._replace(closed=entry)
            if not is_deletion:
                current[entry.object_id] = Span({**(earlier.values if earlier else {}), **entry.after}, entry)
    yield from current.values()


def _who(entry: AuditEntry) -> str:
    return entry.actor or entry.get_channel_display()


def _keys() -> Iterator[Period]:
    for span in spans([keys.ISSUED, keys.CHANGED, keys.REVOKED], ["scopes", "expires_at", "revoked_at"]):
        if "revoked_at" not in span.values:
            values = span.values
            yield span.period(_("API key"), values["application"], span.opened.object_name, ends=values["expires_at"])


def _agreements() -> Iterator[Period]:
    kind = str(Application._meta.get_field("agreement_reference").verbose_name)
    for span in spans([applications.CREATED, applications.CHANGED], ["agreement_reference", "agreement_ends_at"]):
        if reference := span.values["agreement_reference"]:
            period = span.period(kind, span.opened.object_name, reference, ends=span.values["agreement_ends_at"])
            if period.end is None or period.end > period.start:
                yield period


sources: list[Callable[[], Iterable[Period]]] = [_keys, _agreements]
"""Higher apps add their kinds of access."""


def periods() -> list[Period]:
    found = (period for source in sources for period in source())
    return sorted(found, key=lambda period: (period.application, period.start))
