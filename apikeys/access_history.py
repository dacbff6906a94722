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
    """Each change to one of `fields` closes a span and opens the next. A deletion only closes.

    The value `application` is the application's present name, whatever it was called at the time.
    """
    current: dict[str, Span] = {}
    names, bearers = _present_names(), {}
    wanted = {action.name for action in actions}
    for entry in _entries(*wanted, applications.CREATED.name, applications.CHANGED.name):
        if entry.object_type == Application._meta.label_lower and "name" in entry.after:
            bearers[entry.after["name"]] = names[entry.object_id]
        is_deletion = not entry.after
        if entry.action in wanted and (is_deletion or entry.after.keys() & fields):
            if earlier := current.pop(entry.object_id, None):
                yield earlier._replace(closed=entry)
            if not is_deletion:
                values = {**(earlier.values if earlier else {}), **entry.after}
                if name := entry.after.get("application"):
                    values["application"] = bearers.get(name, name)
                current[entry.object_id] = Span(values, entry)
    yield from current.values()


def _entries(*actions: str) -> Iterable[AuditEntry]:
    return AuditEntry.objects.filter(action__in=actions).order_by("created_at", "id")


def _present_names() -> dict[str, str]:
    return {str(pk): name for pk, name in Application.objects.values_list("pk", "name")}


def _who(entry: AuditEntry) -> str:
    return entry.actor or entry.get_channel_display()


def _keys() -> Iterator[Period]:
    for span in spans([keys.ISSUED, keys.CHANGED, keys.REVOKED], ["scopes", "expires_at", "revoked_at"]):
        if "revoked_at" not in span.values:
            values = span.values
            yield span.period(_("API key"), values["application"], span.opened.object_name, ends=values["expires_at"])


def _agreements() -> Iterator[Period]:
    kind = str(Application._meta.get_field("agreement_reference").verbose_name)
    names = _present_names()
    for span in spans([applications.CREATED, applications.CHANGED], ["agreement_reference", "agreement_ends_at"]):
        if reference := span.values["agreement_reference"]:
            period = span.period(kind, names[span.opened.object_id], reference, ends=span.values["agreement_ends_at"])
            if period.end is None or period.end > period.start:
                yield period


def _earlier_names() -> Iterator[Period]:
    names = _present_names()
    for span in spans([applications.CREATED, applications.CHANGED], ["name"]):
        if span.closed:
            yield span.period(_("Earlier name"), names[span.opened.object_id], span.values["name"])


def _endings() -> Iterator[Period]:
    """A moment rather than a stretch. It carries the reason even where no key was left to revoke."""
    names = _present_names()
    for entry in _entries(applications.ACCESS_ENDED.name):
        period = Span({}, entry, entry).period(_("All access ended"), names[entry.object_id], "")
        yield period._replace(started_by="", reason=entry.after.get("reason", ""))


sources: list[Callable[[], Iterable[Period]]] = [_keys, _agreements, _earlier_names, _endings]
"""Higher apps add their kinds of access."""


def periods() -> list[Period]:
    found = (period for source in sources for period in source())
    return sorted(found, key=lambda period: (period.application, period.start))
