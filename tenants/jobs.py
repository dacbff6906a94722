"""Background work on django-q2.

A task row is only a nudge and may be lost. Keep what has to happen in a table of its own, and `repeat` the
job that works that table off. Arguments are stored, so pass ids and never personal values.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

from django.core.signing import BadSignature
from django.db import Error, transaction
from django.db.models import Min, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string
from django_q.brokers.orm import ORM
from django_q.models import OrmQ, Schedule
from django_q.signals import pre_execute
from django_q.signing import SignedPackage
from django_q.tasks import async_task

from tenants import stalls, totals
from tenants.context import city_context
from tenants.isolation import default_city

_PREFIX = "stadttor: "
_repeated: dict[str, int] = {}

_PATIENCE = timedelta(minutes=5)
_PATIENCE_WITH_MESSAGES = timedelta(minutes=3)  # a retry waits for the next minute's run, and then for a slot
_MOVED = "jobs.steps"


class Queue(ORM):
    """Writes `<job> <what for>` into each row's `key`, so that a worker can choose among tasks without unpacking them.

    Rows have the same key if they ask for a job without arguments in the same city. One run then serves them all.
    """

    def enqueue(self, package: str) -> int:
        task = SignedPackage.loads(package)
        city, job, *args = _call_in(task)
        what_for = uuid4().hex if args or task["kwargs"] else city or ""
        key = f"{job[-60:]} {what_for}"
        return int(self.get_connection().create(key=key, payload=package, lock=timezone.now()).pk)


def _call_in(task: dict[str, Any]) -> tuple[Any, ...]:
    """The city or None, the job's path, and its arguments."""
    function = task["func"] if isinstance(task["func"], str) else _path(task["func"])
    return tuple(task["args"]) if function == _path(run_in_city) else (None, function, *task["args"])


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


def watch_jobs() -> None:
    pre_execute.connect(_note_start)
    stalls.watch(stalls.Work("jobs", _PATIENCE, _task_was_due_at, (_MOVED,), _what_runs))
    stalls.watch(stalls.Work("schedules", _PATIENCE, _schedule_was_due_at, (), _scheduler_hangs))


def watch_messages(name: str, unsent: Callable[[], QuerySet[Any]]) -> None:
    """`unsent` gives the `QueuedMessage` rows that are sent when their time comes. The sender calls `note_progress`."""
    stalls.watch(
        stalls.Work(
            name,
            _PATIENCE_WITH_MESSAGES,
            was_due_at=lambda moment: unsent().filter(next_attempt_at__lte=moment).exists(),
            moves_with=(f"{name}.steps",),
            likely_cause=_what_runs,
            waiting_since=lambda: unsent().aggregate(at=Min("created_at"))["at"],
        )
    )


def note_progress(name: str) -> None:
    """A job is getting on with this work, so the tasks that queue behind it are not stalled either."""
    totals.add({f"{name}.steps": 1, _MOVED: 1})


def _note_start(task: dict[str, Any], **_signal: Any) -> None:
    if isinstance(task["func"], str):  # a send loop is passed as a function, and has slots of its own
        with suppress(Error):  # which would end the worker's process; the job will meet it too, and report it
            totals.add({_MOVED: 1})


def _task_was_due_at(moment: datetime) -> bool:
    """A task's `lock` is the time at which it was queued, and lies in the future once a worker has taken it."""
    return bool(OrmQ.objects.filter(lock__lte=moment).exists())


def _schedule_was_due_at(moment: datetime) -> bool:
    return bool(Schedule.objects.filter(name__startswith=_PREFIX, next_run__lte=moment).exists())


def _scheduler_hangs() -> str:
    return "No worker queues the repeated jobs: its first process may be frozen, or wait for a lock."


def _what_runs() -> str:
    names = set()
    for payload in OrmQ.objects.filter(lock__gt=timezone.now()).values_list("payload", flat=True)[:100]:
        with suppress(BadSignature):  # queued under an earlier secret key
            names.add(_call_in(SignedPackage.loads(payload))[1])
    if not names:
        return "No job is running: the workers may be frozen, or unable to write to the database."
    return f"These jobs have started and not ended, and may hold all slots: {', '.join(sorted(names))}."


def _path(job: Callable[..., object]) -> str:
    return f"{job.__module__}.{job.__qualname__}"
