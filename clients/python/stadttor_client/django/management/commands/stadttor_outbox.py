import json
from argparse import ArgumentParser
from typing import Any

from django import db
from django.core.management.base import BaseCommand, CommandError
from django.db.models import Count, Min, QuerySet
from django.utils import timezone

from stadttor_client.django.models import OutboxEvent


class Command(BaseCommand):
    help = "Shows how many events wait for Stadttor, and lists, retries or discards those that it refused."

    def add_arguments(self, parser: ArgumentParser) -> None:
        action = parser.add_mutually_exclusive_group()
        action.add_argument("--retry", nargs="*", type=int, metavar="ID", help="Send these again. Without ids: all.")
        action.add_argument("--discard", nargs="+", type=int, metavar="ID", help="Delete these for good.")
        action.add_argument("--json", action="store_true", help="Print only the counts, for monitoring.")
        parser.add_argument("--database", default=db.DEFAULT_DB_ALIAS, choices=tuple(db.connections))

    def handle(self, *_arguments: Any, retry: list[int] | None, discard: list[int] | None, **options: Any) -> None:
        rows = OutboxEvent.objects.using(options["database"])
        refused = rows.filter(refused_at__isnull=False)
        if retry is not None:
            count = (_named(refused, retry) if retry else refused).update(refused_at=None, refusal="")
            self.stdout.write(f"Waiting again: {count}.")
        elif discard:
            self.stdout.write(f"Discarded: {_named(refused, discard).delete()[0]}.")
        else:
            self._show(rows.filter(refused_at=None), refused, as_json=options["json"])

    def _show(self, waiting: QuerySet[OutboxEvent], refused: QuerySet[OutboxEvent], *, as_json: bool) -> None:
        found = waiting.aggregate(count=Count("id"), since=Min("created_at"))
        age = round((timezone.now() - found["since"]).total_seconds()) if found["since"] else 0
        if as_json:
            counts = {"waiting": found["count"], "oldest_seconds": age, "set_aside": refused.count()}
            self.stdout.write(json.dumps(counts))
            return
        oldest = f", the oldest for {age} s" if found["count"] else ""
        self.stdout.write(f"Waiting: {found['count']}{oldest}. Set aside: {refused.count()}.")
        for event in refused.order_by("id").iterator(100):
            entry = json.loads(event.entry)
            self.stdout.write(f"{event.id}  {entry['type']!r} for {entry['city']!r}  {event.refusal}")


def _named(refused: QuerySet[OutboxEvent], ids: list[int]) -> QuerySet[OutboxEvent]:
    if unknown := set(ids).difference(refused.values_list("id", flat=True)):
        raise CommandError(f"Not among the events that are set aside: {', '.join(map(str, sorted(unknown)))}.")
    return refused.filter(id__in=ids)
