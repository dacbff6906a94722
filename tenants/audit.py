"""The audit log. Entries hold dotted action names and plain values, and are translated when shown."""

import getpass
import sys
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple
from uuid import UUID

from django.db import models
from django_stubs_ext import StrOrPromise

from tenants.context import all_cities, current_city_id
from tenants.db.inserts import insert
from tenants.models import AuditEntry

Channel = AuditEntry.Channel

CONCEALED = "***"

_Values = Mapping[str, Any] | None

labels: dict[str, StrOrPromise] = {}
declared_in: dict[str, str] = {}
"""Each action's module, which tells whose product it is."""
never_in_a_city: set[str] = set()
value_labels: dict[str, StrOrPromise] = {}
"""Labels for the recorded values that have no field with a `verbose_name`. An app adds its own in `ready()`."""
owners: set[type[models.Model]] = set()
_owner_ids: dict[type[models.Model], Callable[[models.Model], UUID | None]] = {}


class Actor(NamedTuple):
    channel: str
    name: str
    is_superuser: bool = False

    @property
    def is_operator(self) -> bool:
        """Only the operator can run commands and jobs."""
        return self.is_superuser or self.channel in (Channel.COMMAND, Channel.SYSTEM)


SYSTEM = Actor(Channel.SYSTEM, "")


def command_actor() -> Actor:
    with suppress(KeyError, OSError):  # a container may run under a user id without a name
        return Actor(Channel.COMMAND, getpass.getuser())
    return Actor(Channel.COMMAND, "")


def file_under(part: type[models.Model], path: str) -> None:
    """Entries about a `part` also belong to the history of its owner, a row that has a UUID and a `name`.

    The path leads to the owner along foreign keys, such as "endpoint.application".
    """
    owner: Any = part
    for name in path.split("."):
        owner = owner._meta.get_field(name).related_model
    owners.add(owner)
    _owner_ids.update({part: attrgetter(f"{path}_id"), owner: attrgetter("pk")})


class Action:
    """Something worth an entry. Declaring it registers its label. One that only the journal notes has none."""

    def __init__(self, name: str, label: StrOrPromise | None, *, in_cities: bool = True) -> None:
        self.name = name
        if not in_cities:
            never_in_a_city.add(name)
        if label is not None:
            labels[name] = label
            declared_in[name] = sys._getframe(1).f_globals["__name__"]

    def record(self, actor: Actor, subject: models.Model, before: _Values = None, after: _Values = None) -> AuditEntry:
        """Call inside the change's transaction. Neither `str(subject)` nor a value may be secret or personal."""
        new = self.entry(actor, subject, before, after)
        insert([new])
        return new

    def record_each(self, actor: Actor, entries: Iterable[tuple[models.Model, _Values, _Values]]) -> None:
        """`record` for many subjects, each with its values before and after, in one statement."""
        insert([self.entry(actor, *values) for values in entries])

    def entry(self, actor: Actor, subject: models.Model, before: _Values, after: _Values) -> AuditEntry:
        """For the present city. Not yet stored."""
        return self._entry(current_city_id(), actor, subject, before, after)

    def record_without_city(
        self, actor: Actor, subject: models.Model, before: _Values = None, after: _Values = None, *, named: bool = True
    ) -> None:
        """For a change to the installation itself. Only the operator sees the entry, and it is never deleted."""
        new = self._entry(None, actor, subject, before, after)
        if not named:
            new.object_name = f"#{subject.pk}"
        with all_cities():
            insert([new])

    def _entry(
        self, city: UUID | None, actor: Actor, subject: models.Model, before: _Values, after: _Values
    ) -> AuditEntry:
        owner_id_of = _owner_ids.get(type(subject))
        return AuditEntry(
            municipality_id=city,
            channel=actor.channel,
            actor=actor.name,
            action=self.name,
            object_type=subject._meta.label_lower,
            object_id=str(subject.pk),
            object_name=str(subject),
            owner_id=owner_id_of(subject) if owner_id_of else None,
            before=before or {},
            after=after or {},
        )


def snapshot(row: models.Model, fields: Iterable[str], concealed: Container[str] = ()) -> dict[str, Any]:
    values = {name: CONCEALED if name in concealed else getattr(row, name) for name in fields}
    return {name: str(value) if isinstance(value, models.Model) else value for name, value in values.items()}
