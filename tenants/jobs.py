"""Background work on django-q2.

A task row is only a nudge and may be lost. Keep what has to happen in a table of its own, and `repeat` the
job that works that table off. Arguments are stored, so pass ids and never personal values.
"""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.utils.module_loading import import_string
from django_q.models import Schedule
from django_q.tasks import async_task

from tenants.context import city_context
from tenants.isolation import default_city

_PREFIX = "stadttor: "
_repeated: dict[str, int] = {}


def run_soon(job: Callable[..., object], *args: Any) -> None:
    """Have a worker call `job(*args)` in the present city, if any, once the caller's transaction commits."""
    if city := default_city():
        async_task(_path(run_in_city), city, _path(job), *args)
    else:
        async_task(_path(job), *args)


def run_in_city(city: Any, path: str, *args: Any) -> None:
    with city_context(city):
        import_string(path)(*args)


def repeat(job: Callable[[], object], *, minutes: int) -> None:
    """Declare, in an app's `ready()`, a job that workers call outside any city."""
    _repeated[_path(job)] = minutes


@transaction.atomic
def install_schedules() -> None:
    """Make django-q2's schedules match the declared jobs."""
    if not are_scheduled():
        Schedule.objects.filter(name__startswith=_PREFIX).delete()
        Schedule.objects.bulk_create(
            Schedule(name=_PREFIX + path[-80:], func=path, schedule_type=Schedule.MINUTES, minutes=minutes)
            for path, minutes in _repeated.items()
        )


def are_scheduled() -> bool:
    ours = Schedule.objects.filter(name__startswith=_PREFIX)
    return sorted(ours.values_list("func", "minutes")) == sorted(_repeated.items())


def _path(job: Callable[..., object]) -> str:
    return f"{job.__module__}.{job.__qualname__}"
