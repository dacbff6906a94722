import gc
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser
from rich.console import Console
from rich.progress import Progress

from project.transit.gtfs.exports import prepare_export
from project.transit.gtfs.importer import read_feed
from project.transit.timetable import switching
from tenants import products
from tenants.audit import command_actor
from tenants.cities import find_city
from tenants.context import city_context
from tenants.management.base import ReportingCommand


class Command(ReportingCommand):
    help = "Replace a city's timetable with a GTFS feed, whole or not at all."
    runs_long = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("city", help="the city's slug")
        parser.add_argument("feed", type=Path, help="the feed's zip file")

    def report(self, **options: Any) -> Mapping[str, Any]:
        if products.is_switched_off(__name__):
            raise CommandError("The bus is switched off. Add transit to STADTTOR_PRODUCTS.")
        city, path = find_city(options["city"]), options["feed"]
        try:
            source = path.open("rb")
        except OSError as error:
            raise CommandError(f"Cannot read {path}: {error.strerror}.") from error
        gc.set_threshold(100_000)  # or the collector walks the rows read so far again and again
        console = Console(stderr=True)
        with (
            source,
            city_context(city),
            Progress(console=console, transient=True, disable=not console.is_terminal) as bar,
        ):
            task = bar.add_task("Importing", total=1)
            draft, report = read_feed(source, lambda share: bar.update(task, completed=share))
            prepare_export(draft)
            switching.switch_to(draft, path.name, actor=command_actor())
        return report
